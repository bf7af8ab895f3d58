package docs

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	codeSpan    = regexp.MustCompile("`[^`]*`")
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`^#+ (.*)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN_ -]`)
)

// links returns the relative targets on a line of prose.
func links(line string) (targets []string) {
	if strings.HasPrefix(line, "    ") { // an indented block
		return nil
	}
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(line, ""), -1) {
		if !strings.Contains(match[1], "://") {
			targets = append(targets, match[1])
		}
	}
	return targets
}

// anchors names a page's headings as GitHub does.
func (p page) anchors() (names []string) {
	for _, line := range p.prose {
		if match := heading.FindStringSubmatch(line); match != nil {
			names = append(names, strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
		}
	}
	return names
}

func TestLinksResolve(t *testing.T) {
	for _, p := range manual(t) {
		for i, line := range p.prose {
			for _, target := range links(line) {
				where := fmt.Sprintf("%s:%d links to %s", p.path, i+1, target)
				file, anchor, _ := strings.Cut(target, "#")
				path := p.path
				if file != "" {
					path = filepath.Join(filepath.Dir(p.path), file)
				}
				if _, err := os.Stat(path); assert.NoError(t, err, where) && anchor != "" {
					assert.Contains(t, readPage(t, path).anchors(), anchor, where)
				}
			}
		}
	}
}

func TestReadmeListsEveryPageAndExample(t *testing.T) {
	var listed []string
	for _, line := range readPage(t, filepath.Join(root, "README.md")).prose {
		for _, target := range links(line) {
			listed = append(listed, filepath.Join(root, target))
		}
	}
	for _, pattern := range []string{"docs/*.md", "examples/*"} {
		paths, err := filepath.Glob(filepath.Join(root, pattern))
		assert.NoError(t, err)
		assert.NotEmpty(t, paths)
		assert.Subset(t, listed, paths)
	}
}
