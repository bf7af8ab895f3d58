package docs

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	// A change to one of these must not leave a cached result standing.
	_ "github.com/nempi/nempi/mpi/am"
	_ "github.com/nempi/nempi/mpi/mpigob"
	_ "github.com/nempi/nempi/mpi/mpio"
	_ "github.com/nempi/nempi/mpi/mpitest"
)

const module = "github.com/nempi/nempi/"

// importable are the packages that a fragment may use without importing them.
var importable = []string{
	"context", "errors", "fmt", "os", "testing", "time", "unsafe", module + "datatype",
	module + "mpi", module + "mpi/am", module + "mpi/mpigob", module + "mpi/mpio", module + "mpi/mpitest", module + "mpi/rma",
}

var elision = regexp.MustCompile(`(?m)^[ \t]*\.\.\.$`)

func TestGoCompiles(t *testing.T) {
	here, err := os.Getwd()
	require.NoError(t, err)
	scope, err := os.ReadFile("testdata/scope.go")
	require.NoError(t, err)

	// Each block is a package of this module, which exists only in an overlay.
	dir, overlay := t.TempDir(), map[string]string{}
	add := func(name, text string) {
		file := filepath.Join(dir, fmt.Sprint(len(overlay)))
		require.NoError(t, os.WriteFile(file, []byte(text), 0o600))
		overlay[filepath.Join(here, name)] = file
	}
	var packages []string
	for _, p := range manual(t) {
		for _, b := range p.blocks {
			pkg := fmt.Sprintf("./block%d", len(packages))
			packages = append(packages, pkg)
			code := fmt.Sprintf("//line %s:%d:1\n%s", filepath.Join(here, p.path), b.line, b.code)
			if _, err := parser.ParseFile(token.NewFileSet(), "", code, parser.PackageClauseOnly); err != nil {
				code = complete(t, code)
				add(pkg+"/scope.go", string(scope))
			}
			add(pkg+"/block.go", code)
		}
	}
	require.NotEmpty(t, packages)

	text, err := json.Marshal(map[string]map[string]string{"Replace": overlay})
	require.NoError(t, err)
	file := filepath.Join(dir, "overlay.json")
	require.NoError(t, os.WriteFile(file, text, 0o600))
	args := append([]string{"build", "-buildvcs=false", "-overlay", file}, packages...)
	out, err := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	require.NoError(t, err, "%s", out)
}

// complete makes a file of some declarations or statements.
func complete(t *testing.T, fragment string) string {
	const clause = "package snippet\n"
	fragment = elision.ReplaceAllString(fragment, "")
	file, err := parser.ParseFile(token.NewFileSet(), "", clause+fragment, 0)
	if err != nil {
		fragment = "func _() error {\n" + fragment
		file, err = parser.ParseFile(token.NewFileSet(), "", clause+fragment+"}", 0)
		require.NoError(t, err)
		for _, name := range defined(file.Decls[0].(*ast.FuncDecl).Body) {
			fragment += "_ = " + name + "\n"
		}
		fragment += "return nil\n}\n"
	}
	return clause + imports(file) + fragment
}

// defined returns the variables that a fragment leaves for its reader to use.
func defined(body *ast.BlockStmt) (names []string) {
	for _, statement := range body.List {
		if s, ok := statement.(*ast.AssignStmt); ok && s.Tok == token.DEFINE {
			for _, left := range s.Lhs {
				if name, ok := left.(*ast.Ident); ok && name.Name != "_" {
					names = append(names, name.Name)
				}
			}
		}
	}
	return names
}

func imports(file *ast.File) string {
	used := map[string]bool{}
	for node := range ast.Preorder(file) {
		if selector, ok := node.(*ast.SelectorExpr); ok {
			if name, ok := selector.X.(*ast.Ident); ok {
				used[name.Name] = true
			}
		}
	}
	var text strings.Builder
	for _, pkg := range importable {
		if used[path.Base(pkg)] {
			fmt.Fprintf(&text, "import %q\n", pkg)
		}
	}
	return text.String()
}
