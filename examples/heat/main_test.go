package main

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/core"
	"github.com/nempi/nempi/mpi"
)

func run(ranks, n, steps int) (field []float64, progress string, err error) {
	var out strings.Builder
	err = core.Local{Size: ranks}.Run(func(c *core.Comm) error {
		got, err := simulate((*mpi.Comm)(c), n, steps, &out)
		if got != nil {
			field = got
		}
		return err
	})
	return field, out.String(), err
}

func digest(t *testing.T, field []float64) string {
	t.Helper()
	sum := sha256.New()
	require.NoError(t, binary.Write(sum, binary.LittleEndian, field))
	return fmt.Sprintf("%x", sum.Sum(nil)[:8])
}

func TestSameBitsOnAnyRanks(t *testing.T) {
	for _, n := range []int{1, 3, 7, 45} { // the first two have fewer rows than ranks
		want, wantProgress, err := run(1, n, 200)
		require.NoError(t, err)
		require.Len(t, want, n*n)
		require.Equal(t, 10, strings.Count(wantProgress, "residual"))
		for _, ranks := range []int{2, 3, 4, 7} {
			got, progress, err := run(ranks, n, 200)
			require.NoError(t, err)
			require.Equal(t, digest(t, want), digest(t, got), "size %d on %d ranks", n, ranks)
			require.Equal(t, wantProgress, progress)
		}
	}
}

// The digest comes from the same recurrence in plain IEEE 754 doubles, unfused.
func TestSameBitsOnAnyProcessor(t *testing.T) {
	field, _, err := run(4, 45, 200)
	require.NoError(t, err)
	require.Equal(t, "614a489634741ff4", digest(t, field))
}

func TestBadFlags(t *testing.T) {
	for _, c := range [][2]int{{0, 1}, {maxSize + 1, 1}, {8, -1}} {
		_, _, err := run(2, c[0], c[1])
		require.ErrorContains(t, err, "-size must be")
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
