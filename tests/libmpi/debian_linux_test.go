//go:build libmpi

package libmpi

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNetPIPEFindsEveryByteIntact(t *testing.T) {
	t.Parallel()
	program := installed(t, "netpipe-mpich2", "/usr/bin/NPmpich2")
	// -n fixes the repeats, which NetPIPE would otherwise choose to fill a time.
	result := onLibrary(t, program).Mpirun(t, on(2, program, "-i", "-n", "5", "-o", filepath.Join(t.TempDir(), "np.out"))...)
	output := result.Stdout + result.Stderr
	require.Zero(t, result.Status, output)
	assert.Equal(t, 43, strings.Count(output, "Integrity check passed"), output)
	assert.NotContains(t, output, "failed")
}

func TestScaLAPACK(t *testing.T) {
	t.Parallel()
	for name, checks := range map[string]int{"xdlu": 240, "xdllt": 432, "xdqr": 352, "xzinv": 320, "xsls": 1152, "xchrd": 48} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			program := installed(t, "scalapack-mpi-test", "/usr/lib/*/scalapack/mpich-tests/"+name)
			result := onLibrary(t, program).Mpirun(t, on(4, "-wdir", filepath.Dir(program), program)...)
			require.Zero(t, result.Status, result.Stderr)
			_, summary, _ := strings.Cut(result.Stdout, "Finished")
			assert.Regexp(t, fmt.Sprintf(` %d tests completed and passed residual checks.\s+0 tests completed and failed`, checks), summary)
		})
	}
}
