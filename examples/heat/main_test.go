package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"image/color"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpitest"
)

func run(t *testing.T, ranks, n, steps int) (field []float64, progress string) {
	t.Helper()
	return runWith(t.Context(), t, ranks, options{size: n, steps: steps})
}

// runWith gives ctx to the last rank alone, as if a signal had reached no other yet.
func runWith(ctx context.Context, t *testing.T, ranks int, o options) (field []float64, progress string) {
	t.Helper()
	var out strings.Builder
	mpitest.Run(t, ranks, func(world *mpi.Comm) error {
		own := t.Context()
		if world.Rank() == ranks-1 {
			own = ctx
		}
		got, err := simulate(own, world, o, &out)
		if got != nil {
			field = got
		}
		return err
	})
	return field, out.String()
}

func digest(t *testing.T, field []float64) string {
	t.Helper()
	sum := sha256.New()
	require.NoError(t, binary.Write(sum, binary.LittleEndian, field))
	return fmt.Sprintf("%x", sum.Sum(nil)[:8])
}

func TestSameBitsOnAnyRanks(t *testing.T) {
	for _, n := range []int{1, 3, 7, 45} { // the first two have fewer rows than ranks
		want, wantProgress := run(t, 1, n, 200)
		require.Len(t, want, n*n)
		require.Equal(t, 10, strings.Count(wantProgress, "residual"))
		for _, ranks := range []int{2, 3, 4, 7, 9} { // 4 and 9 have columns to trade
			got, progress := run(t, ranks, n, 200)
			require.Equal(t, digest(t, want), digest(t, got), "size %d on %d ranks", n, ranks)
			require.Equal(t, wantProgress, progress)
		}
	}
}

// The digest comes from the same recurrence in plain IEEE 754 doubles, unfused.
func TestSameBitsOnAnyProcessor(t *testing.T) {
	field, _ := run(t, 4, 45, 200)
	require.Equal(t, "614a489634741ff4", digest(t, field))
}

func TestBadFlags(t *testing.T) {
	for _, c := range [][2]int{{0, 1}, {maxSize + 1, 1}, {8, -1}} {
		mpitest.Run(t, 2, func(world *mpi.Comm) error {
			_, err := simulate(t.Context(), world, options{size: c[0], steps: c[1]}, io.Discard)
			require.ErrorContains(t, err, "-size must be")
			return nil
		})
	}
}

func TestPictures(t *testing.T) {
	field := []float64{cold, hot, cold, cold}
	var text strings.Builder
	printMap(&text, field, 2)
	require.Equal(t, "|"+strings.Repeat(" ", 24)+strings.Repeat("@", 24)+"|", strings.Split(text.String(), "\n")[0])

	name := filepath.Join(t.TempDir(), "heat.png")
	require.NoError(t, writePNG(name, field, 2))
	file, err := os.ReadFile(name)
	require.NoError(t, err)
	picture, err := png.Decode(bytes.NewReader(file))
	require.NoError(t, err)
	require.Equal(t, color.RGBA{255, 255, 255, 255}, picture.At(1, 0))
	require.Equal(t, color.RGBA{0, 0, 0, 255}, picture.At(0, 1))
	require.Error(t, writePNG(filepath.Join(name, "below-a-file.png"), field, 2))
}
