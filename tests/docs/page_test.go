package docs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

const root = "../.."

// A page is a Markdown file, split into its prose and its Go.
type page struct {
	path   string
	prose  []string // by line; those in fenced blocks are empty
	blocks []block
}

type block struct {
	line int // of its first line of code
	code string
}

func manual(t *testing.T) (pages []page) {
	paths, err := filepath.Glob(filepath.Join(root, "docs", "*.md"))
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range append(paths, filepath.Join(root, "README.md")) {
		pages = append(pages, readPage(t, path))
	}
	return pages
}

func readPage(t *testing.T, path string) page {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	p, fence := page{path: path}, ""
	for line := range strings.Lines(string(text)) {
		prose, trimmed := "", strings.TrimSpace(line)
		switch {
		case fence == "" && strings.HasPrefix(trimmed, "```"):
			if fence = trimmed; fence == "```go" {
				p.blocks = append(p.blocks, block{line: len(p.prose) + 2})
			}
		case fence == "":
			prose = line
		case trimmed == "```":
			fence = ""
		case fence == "```go":
			p.blocks[len(p.blocks)-1].code += line
		}
		p.prose = append(p.prose, prose)
	}
	require.Empty(t, fence, "%s ends inside a fenced block", path)
	return p
}
