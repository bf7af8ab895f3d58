package mpio

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// BenchmarkBox writes and reads 512 MiB of float64 on 8 processes, in TMPDIR. Each
// iteration is a round of testdata/boxes, so run it with -benchtime 5x or so.
func BenchmarkBox(b *testing.B) {
	bin := b.TempDir()
	out, err := exec.CommandContext(b.Context(), "go", "build", "-buildvcs=false", "-o", bin, "../../cmd/mpirun", "./testdata/boxes").CombinedOutput()
	require.NoError(b, err, "%s", out)
	for _, c := range []struct{ name, global, grid, border string }{
		{"slabs", "256x512x512", "8x1x1", "0"},
		{"pencils", "256x512x512", "2x4x1", "0"},
		{"cubes", "256x512x512", "2x2x2", "0"},
		{"cubes-in-halos", "256x512x512", "2x2x2", "1"},
		{"rows-of-512B", "256x512x512", "1x1x8", "0"},
		{"rows-of-32B", "2048x1024x32", "1x1x8", "0"},
	} {
		b.Run(c.name, func(b *testing.B) {
			out, err := exec.CommandContext(b.Context(), filepath.Join(bin, "mpirun"), "-n", "8",
				filepath.Join(bin, "boxes"), b.TempDir(), strconv.Itoa(b.N), c.global, c.grid, c.border).CombinedOutput()
			require.NoError(b, err, "%s", out)
			b.ReportMetric(0, "ns/op")
			for line := range strings.Lines(string(out)) {
				var value float64
				var unit string
				_, err := fmt.Sscan(line, &value, &unit)
				require.NoError(b, err, line)
				b.ReportMetric(value, unit)
			}
		})
	}
}
