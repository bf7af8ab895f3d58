package docs

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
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

// Checking the blocks' types takes a tenth of the time that building them would.
func TestGoCompiles(t *testing.T) {
	files := token.NewFileSet()
	parse := func(name, code string) *ast.File {
		file, err := parser.ParseFile(files, name, code, 0)
		require.NoError(t, err)
		return file
	}
	scope, err := os.ReadFile("testdata/scope.go")
	require.NoError(t, err)
	checker, checked := types.Config{Importer: importer.ForCompiler(files, "gc", compiled(t).open)}, 0
	for _, p := range manual(t) {
		for _, b := range p.blocks {
			var pkg []*ast.File
			code := fmt.Sprintf("//line %s:%d:1\n%s", p.path, b.line, b.code)
			if _, err := parser.ParseFile(token.NewFileSet(), "", code, parser.PackageClauseOnly); err != nil {
				code, pkg = complete(t, code), append(pkg, parse("testdata/scope.go", string(scope)))
			}
			_, err := checker.Check("block", files, append(pkg, parse("block.go", code)), nil)
			assert.NoError(t, err)
			checked++
		}
	}
	require.NotZero(t, checked)
}

// exportFiles holds, for each import path, the file of what the compiler knows of that package's exports.
type exportFiles map[string]string

// compiled asks for all that a fragment may import at once, since each run of go takes its time.
func compiled(t *testing.T) exportFiles {
	files := exportFiles{}
	require.NoError(t, files.add(importable...))
	return files
}

func (e exportFiles) add(paths ...string) error {
	output, err := exec.Command("go", append([]string{"list", "-export", "-deps", "-f", "{{.ImportPath}} {{.Export}}"}, paths...)...).Output()
	if err != nil {
		return fmt.Errorf("go list %s: %w", paths, err)
	}
	for line := range strings.Lines(string(output)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), " ")
		e[path] = file
	}
	return nil
}

func (e exportFiles) open(path string) (io.ReadCloser, error) {
	if e[path] == "" {
		if err := e.add(path); err != nil {
			return nil, err
		}
	}
	return os.Open(e[path])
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
