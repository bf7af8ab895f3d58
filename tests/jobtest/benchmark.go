package jobtest

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Benchmark runs a Go package as a job, with b.N as its first argument. Each line
// that the job prints is a value and its unit, and is reported as a metric.
func Benchmark(b *testing.B, ranks int, pkg string, args ...string) {
	b.Helper()
	launcher, err := mpirun()
	require.NoError(b, err)
	program := filepath.Join(b.TempDir(), "program")
	require.NoError(b, build(program, pkg))
	args = slices.Concat([]string{"-timeout", "10m", "-n", strconv.Itoa(ranks), program, strconv.Itoa(b.N)}, args)
	out, err := exec.CommandContext(b.Context(), launcher, args...).CombinedOutput()
	require.NoError(b, err, "%s", out)
	b.ReportMetric(0, "ns/op")
	for line := range strings.Lines(string(out)) {
		var value float64
		var unit string
		_, err := fmt.Sscan(line, &value, &unit)
		require.NoError(b, err, line)
		b.ReportMetric(value, unit)
	}
}
