package osu

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCollectivesPass(t *testing.T) {
	for _, b := range []Benchmark{Bcast, Allreduce, Allgather, Alltoall} {
		for _, ranks := range []int{1, 2, 5} {
			got := launch(t, b, ranks, "-m 0:16384 -i 2 -x 1 -c -f")
			require.Zero(t, got.status, got.stderr)
			require.Contains(t, got.stdout, "Min Latency(us)")
			require.Regexp(t, `^(Pass ?){14,}$`, column(got.stdout, 4))
		}
	}
}

func TestCollectiveSizes(t *testing.T) {
	require.Equal(t, "1 2 4", column(launch(t, Allreduce, 2, "-m 4 -i 1").stdout, 0))
	require.Equal(t, "4 8 16", column(launch(t, Allreduce, 2, "-m 16 -i 1 -T mpi_float").stdout, 0))
	require.Equal(t, "12 24", column(launch(t, Allreduce, 2, "-m 3:24 -i 1 --type mpi_int").stdout, 0))
	require.Equal(t, "524288 1048576", column(launch(t, Bcast, 2, "-m 524288: -i 1 -x 0").stdout, 0))
}

func TestBarrierHasOneFigure(t *testing.T) {
	b, calls := Barrier, make([]int, 3)
	b.round = func(t *trial) error {
		calls[t.comm.Rank()]++
		return Barrier.round(t)
	}
	lines := strings.Split(launch(t, b, 3, "-i 7 -x 2").stdout, "\n")
	require.Equal(t, []int{9, 9, 9}, calls)
	require.Len(t, lines, 4)
	require.Equal(t, "# Avg Latency(us)", strings.Join(strings.Fields(lines[1]), " "))
	_, err := strconv.ParseFloat(strings.TrimSpace(lines[2]), 64)
	require.NoError(t, err)
}

func TestTypesOfASum(t *testing.T) {
	for args, want := range map[string][]byte{ // twice the element whose bytes are all 0x81
		"":             {2, 2, 2, 2},
		"-T MPI_INT":   {2, 3, 3, 3},
		"-T mpi_float": {0x81, 0x81, 0x01, 0x82},
	} {
		got := launch(t, Allreduce, 5, "-m 0:1024 -i 2 -x 0 -c "+args)
		require.Zero(t, got.status, got.stderr)

		b := Allreduce
		b.round = func(tr *trial) error {
			copy(tr.out[0], "\x81\x81\x81\x81")
			err := Allreduce.round(tr)
			assert.Equal(t, want, tr.in[0], args)
			return err
		}
		require.Zero(t, launch(t, b, 2, "-m 4:4 -i 1 -x 0 "+args).status)
	}
}

func TestCollectiveValidationFails(t *testing.T) {
	for name, c := range map[string]struct {
		b     Benchmark
		spoil func(*trial)
	}{
		"last byte":      {Bcast, func(t *trial) { t.in[0][99] ^= 1 }},
		"own term alone": {Allreduce, func(t *trial) { t.in[0][24] = t.out[0][24] }},
		"a part twice":   {Allgather, func(t *trial) { copy(t.in[0], t.in[0][100:200]) }},
		"not transposed": {Alltoall, func(t *trial) { copy(t.in[0], t.out[0]) }},
	} {
		b := c.b
		b.round = func(t *trial) error {
			err := c.b.round(t)
			if t.comm.Rank() == 2 {
				c.spoil(t)
			}
			return err
		}
		got := launch(t, b, 3, "-m 100:200 -i 2 -x 0 -c")
		require.Equal(t, statusInvalid, got.status, name)
		require.Contains(t, got.stderr, "at size 100: wrong bytes in 2 of", name)
	}
}
