package api_test

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/tests/jobtest"
)

// A rank's program is copied to hosts whose C library may differ. Where a C
// compiler is installed, importing net or os/user links that library in.
func TestARanksProgramIsStatic(t *testing.T) {
	jobtest.SkipIfShort(t)
	t.Parallel()
	public := slices.DeleteFunc(list(t, "{{.ImportPath}}"), func(path string) bool { return path == module+"mpi/mpitls" })
	everything := filepath.Join(t.TempDir(), "everything.go")
	source := "package main\nimport _ \"" + strings.Join(public, "\"\nimport _ \"") + "\"\nfunc main() {}\n"
	require.NoError(t, os.WriteFile(everything, []byte(source), 0o600))

	for _, program := range []string{module + "examples/heat", everything} {
		// With cgo on, the imports are those of a Linux machine that has a C compiler, whatever this one is.
		cmd := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{.ImportPath}} {{.Dir}}", program)
		cmd.Env = append(os.Environ(), "GOOS=linux", "CGO_ENABLED=1")
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
		require.Contains(t, string(output), module+"nemesis/tcp ", "which has sockets without net")
		for line := range strings.Lines(string(output)) {
			path, folder, _ := strings.Cut(strings.TrimSpace(line), " ")
			require.NotContains(t, []string{"net", "runtime/cgo"}, path, "%s imports it", program)
			if strings.HasPrefix(path, module) {
				parse(t, folder, false)
			}
		}
		if runtime.GOOS != "linux" {
			continue // no program is static on macOS
		}
		file, err := elf.Open(jobtest.Build(t, program))
		require.NoError(t, err)
		dynamic := slices.ContainsFunc(file.Progs, func(p *elf.Prog) bool { return p.Type == elf.PT_INTERP })
		require.NoError(t, file.Close())
		require.False(t, dynamic, "%s needs a dynamic loader", program)
	}
}
