// Package api_test holds the rules of the public API that api/check cannot see.
package api_test

import (
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const module = "github.com/nempi/nempi/"

var (
	publicPaths []string
	findPublic  sync.Once
)

// list returns a line in the given format for each public package.
func list(t *testing.T, format string, flags ...string) []string {
	t.Helper()
	findPublic.Do(func() {
		all := goList(t, module+"mpi/...", module+"datatype/...")
		publicPaths = slices.DeleteFunc(all, func(path string) bool { return strings.Contains(path, "/internal/") })
	})
	require.NotEmpty(t, publicPaths)
	return goList(t, slices.Concat([]string{"-f", format}, flags, publicPaths)...)
}

func goList(t *testing.T, args ...string) []string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...)
	cmd.Stderr = os.Stderr
	output, err := cmd.Output()
	require.NoError(t, err)
	return strings.Split(strings.TrimSpace(string(output)), "\n")
}

// parse returns a directory's test files, or its others. Reading them here also
// tells go test's cache what the result depends on.
func parse(t *testing.T, dir string, tests bool) (files []*ast.File) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	for _, e := range entries {
		if filepath.Ext(e.Name()) == ".go" && strings.HasSuffix(e.Name(), "_test.go") == tests {
			f, err := parser.ParseFile(token.NewFileSet(), filepath.Join(dir, e.Name()), nil, parser.ParseComments)
			require.NoError(t, err)
			files = append(files, f)
		}
	}
	return files
}

// exports calls visit with each name that a file exports, and the comments on it.
func exports(f *ast.File, visit func(name, comment string)) {
	for _, decl := range f.Decls {
		switch d := decl.(type) {
		case *ast.FuncDecl:
			if d.Name.IsExported() && (d.Recv == nil || ast.IsExported(strings.TrimPrefix(types.ExprString(d.Recv.List[0].Type), "*"))) {
				visit(d.Name.Name, d.Doc.Text())
			}
		case *ast.GenDecl:
			shared := d.Doc.Text()
			if len(d.Specs) > 1 { // a group's comment speaks for no one member
				shared = ""
			}
			for _, spec := range d.Specs {
				switch s := spec.(type) {
				case *ast.TypeSpec:
					if s.Name.IsExported() {
						visit(s.Name.Name, shared+s.Doc.Text())
					}
				case *ast.ValueSpec:
					for _, name := range s.Names {
						if name.IsExported() {
							visit(name.Name, shared+s.Doc.Text()+s.Comment.Text())
						}
					}
				}
			}
		}
	}
}

func TestEveryExportNamesItsCounterpart(t *testing.T) {
	for _, dir := range list(t, "{{.Dir}}") {
		seen := 0
		for _, f := range parse(t, dir, false) {
			exports(f, func(name, comment string) {
				seen++
				assert.Regexp(t, `\bMPI_[A-Z]|\bmpiexec\b`, comment, "the comment on %s.%s names nothing of MPI's", f.Name, name)
			})
		}
		// mpitls is imported only for its effect.
		assert.Equal(t, filepath.Base(dir) == "mpitls", seen == 0, "%d exports in %s", seen, dir)
	}
}

func TestEveryPackageHasAnExample(t *testing.T) {
	for _, dir := range list(t, "{{.Dir}}") {
		found := false
		for _, f := range parse(t, dir, true) {
			exports(f, func(name, _ string) { found = found || strings.HasPrefix(name, "Example") })
		}
		assert.True(t, found, "%s has no Example", dir)
	}
}

// Comm, Request and others are defined from the engine's types. A field that the
// engine exported or embedded would become part of the API, unseen by go doc.
func TestNothingOfTheEngineIsInReach(t *testing.T) {
	for _, dir := range list(t, "{{if .Module}}{{.Dir}}{{end}}", "-deps") {
		if dir != "" {
			parse(t, dir, false)
		}
	}
	compiled := map[string]string{}
	for _, line := range list(t, "{{.ImportPath}} {{.Export}}", "-export") {
		path, file, _ := strings.Cut(line, " ")
		compiled[path] = file
	}
	from := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for path := range compiled {
		pkg, err := from.Import(path)
		require.NoError(t, err)
		for _, name := range pkg.Scope().Names() {
			if !token.IsExported(name) {
				continue
			}
			public := func(p *types.Package) string {
				assert.True(t, compiled[p.Path()] != "" || !strings.HasPrefix(p.Path(), module), "%s.%s exposes part of %s", pkg.Name(), name, p.Path())
				return p.Name()
			}
			for _, o := range reach(pkg.Scope().Lookup(name)) {
				public(o.Pkg())
				types.TypeString(o.Type(), public)
			}
		}
	}
}

// reach returns o, and for a type the fields and methods that a program can select.
func reach(o types.Object) []types.Object {
	found := []types.Object{o}
	if _, ok := o.(*types.TypeName); !ok {
		return found
	}
	for m := range types.NewMethodSet(types.NewPointer(o.Type())).Methods() {
		if m.Obj().Exported() {
			found = append(found, m.Obj())
		}
	}
	return append(found, fields(o.Type())...)
}

func fields(t types.Type) (found []types.Object) {
	if p, ok := t.(*types.Pointer); ok {
		t = p.Elem()
	}
	if s, ok := t.Underlying().(*types.Struct); ok {
		for f := range s.Fields() {
			if f.Exported() {
				found = append(found, f)
			}
			if f.Embedded() {
				found = append(found, fields(f.Type())...)
			}
		}
	}
	return found
}
