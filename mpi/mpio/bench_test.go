package mpio

import (
	"testing"

	"github.com/nempi/nempi/tests/jobtest"
)

// BenchmarkBox writes and reads 512 MiB of float64 on 8 processes, in TMPDIR. Each
// iteration is a round of testdata/boxes, so run it with -benchtime 5x or so.
func BenchmarkBox(b *testing.B) {
	for _, c := range []struct{ name, global, grid, border string }{
		{"slabs", "256x512x512", "8x1x1", "0"},
		{"pencils", "256x512x512", "2x4x1", "0"},
		{"cubes", "256x512x512", "2x2x2", "0"},
		{"cubes-in-halos", "256x512x512", "2x2x2", "1"},
		{"rows-of-512B", "256x512x512", "1x1x8", "0"},
		{"rows-of-32B", "2048x1024x32", "1x1x8", "0"},
	} {
		b.Run(c.name, func(b *testing.B) {
			jobtest.Benchmark(b, 8, "./testdata/boxes", b.TempDir(), c.global, c.grid, c.border)
		})
	}
}
