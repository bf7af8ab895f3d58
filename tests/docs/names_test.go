package docs

import (
	"go/importer"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// rows returns the cells after the first, joined, of each row of a page's tables but their headings.
func rows(t *testing.T, name string) (cells []string) {
	prose := readPage(t, filepath.Join(root, "docs", name)).prose
	for i, line := range prose {
		if strings.HasPrefix(line, "| ") && strings.HasPrefix(prose[i-1], "|") {
			_, rest, _ := strings.Cut(line, " | ")
			cells = append(cells, rest)
		}
	}
	require.NotEmpty(t, cells)
	return cells
}

var (
	// A row names a directory, and then the tests in it.
	dirOrTest = regexp.MustCompile("`([\\w/]+)`:|`(Test\\w+)`( \\(heavy\\))?")
	heavyTag  = regexp.MustCompile(`(?m)^//go:build (.* )?heavy\b`)
)

func TestReliabilityNamesTestsThatExist(t *testing.T) {
	named := 0
	for _, row := range rows(t, "reliability.md") {
		dir := ""
		for _, match := range dirOrTest.FindAllStringSubmatch(row, -1) {
			if match[1] != "" {
				dir = match[1]
				continue
			}
			named++
			test, markedHeavy := match[2], match[3] != ""
			if source := fileOfTest(t, dir, test); assert.NotEmpty(t, source, "%q has no %s", dir, test) {
				assert.Equal(t, heavyTag.MatchString(source), markedHeavy, "whether %s is heavy", test)
			}
		}
	}
	require.NotZero(t, named)
}

// fileOfTest returns the text of the file in dir that declares a test, or "".
func fileOfTest(t *testing.T, dir, test string) string {
	entries, err := os.ReadDir(filepath.Join(root, dir))
	require.NoError(t, err)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), "_test.go") {
			source, err := os.ReadFile(filepath.Join(root, dir, entry.Name()))
			require.NoError(t, err)
			if strings.Contains(string(source), "\nfunc "+test+"(") {
				return string(source)
			}
		}
	}
	return ""
}

// goName matches Name and qualifier.Name, and so none of MPI's names, which have underscores.
var goName = regexp.MustCompile("`(?:([a-z]+)\\.)?([A-Z][A-Za-z0-9]*)`")

// qualifiers gives the package that each of the page's stands for, and for a variable its type.
var qualifiers = map[string]struct{ path, typ string }{
	"": {path: module + "mpi"}, "datatype": {path: module + "datatype"}, "am": {path: module + "mpi/am"},
	"mpigob": {path: module + "mpi/mpigob"}, "mpio": {path: module + "mpi/mpio"}, "mpitest": {path: module + "mpi/mpitest"},
	"rma": {path: module + "mpi/rma"}, "binary": {path: "encoding/binary"}, "debug": {path: "runtime/debug"},
	"errors": {path: "errors"}, "os": {path: "os"}, "time": {path: "time"}, "unsafe": {path: "unsafe"},

	"c": {module + "mpi", "Comm"}, "g": {module + "mpi", "Cart"}, "r": {module + "mpi", "Request"},
	"p": {module + "mpi", "Persistent"}, "s": {module + "mpi", "Status"}, "t": {module + "datatype", "Type"},
	"w": {module + "mpi/rma", "Window"}, "f": {module + "mpi/mpio", "File"},
}

func TestMPICallsNamesGoThatExists(t *testing.T) {
	packages := importer.ForCompiler(token.NewFileSet(), "gc", compiled(t).open)
	named := map[types.Object]bool{}
	for _, row := range rows(t, "mpi-calls.md") {
		for _, match := range goName.FindAllStringSubmatch(row, -1) {
			require.Contains(t, qualifiers, match[1], match[0])
			in, name := qualifiers[match[1]], match[2]
			pkg, err := packages.Import(in.path)
			require.NoError(t, err)
			found := pkg.Scope().Lookup(name)
			if in.typ != "" {
				found, _, _ = types.LookupFieldOrMethod(pkg.Scope().Lookup(in.typ).Type(), true, pkg, name)
			}
			assert.NotNil(t, found, "there is no %s", match[0])
			named[found] = true
		}
	}

	mpi, err := packages.Import(module + "mpi")
	require.NoError(t, err)
	for _, name := range mpi.Scope().Names() {
		if f, ok := mpi.Scope().Lookup(name).(*types.Func); ok && f.Exported() {
			assert.True(t, named[f], "no table has mpi.%s", name)
		}
	}
}
