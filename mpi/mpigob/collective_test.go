package mpigob_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpigob"
)

func TestCollectives(t *testing.T) {
	for _, size := range []int{1, 2, 3, 5} {
		var all []map[string]int // from a few bytes to 128 KiB
		for rank := range size {
			all = append(all, map[string]int{strings.Repeat("k", rank*rank<<13): rank})
		}
		run(t, size, func(c *mpi.Comm) {
			mine := all[c.Rank()]
			values, err := mpigob.Allgather(c, mine)
			assert.NoError(t, err)
			assert.Equal(t, all, values)
			for root := range size {
				var atRoot []map[string]int
				if c.Rank() == root {
					atRoot = all
				}
				got, err := mpigob.Bcast(c, mine, root)
				assert.NoError(t, err)
				assert.Equal(t, all[root], got)
				values, err = mpigob.Gather(c, mine, root)
				assert.NoError(t, err)
				assert.Equal(t, atRoot, values)
				got, err = mpigob.Scatter(c, atRoot, root)
				assert.NoError(t, err)
				assert.Equal(t, mine, got)
			}
		})
	}
}

func TestAlltoall(t *testing.T) {
	letter := func(from, to int) []string { return []string{strings.Repeat("f", from<<13), strings.Repeat("t", to)} }
	for _, size := range []int{1, 2, 5} {
		run(t, size, func(c *mpi.Comm) {
			var out, want [][]string
			for rank := range size {
				out, want = append(out, letter(c.Rank(), rank)), append(want, letter(rank, c.Rank()))
			}
			got, err := mpigob.Alltoall(c, out)
			assert.NoError(t, err)
			assert.Equal(t, want, got)
		})
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestCollectivesWithAnUnencodableValue(t *testing.T) {
	const root, bad = 1, 2
	all := []*node{list(1), list(2), nil, list(3)}
	run(t, len(all), func(c *mpi.Comm) {
		mine := all[c.Rank()]
		expect := func(concerned bool, err error, text string) {
			if !concerned {
				assert.NoError(t, err, text)
				return
			}
			assert.ErrorIs(t, err, mpi.ErrArg, text)
			assert.ErrorContains(t, err, text)
		}
		pair := c.Rank() == root || c.Rank() == bad
		expect(true, errorOf(mpigob.Bcast(c, mine, bad)), "rank 2 cannot encode *mpigob_test.node: it is a nil pointer")
		expect(false, errorOf(mpigob.Bcast(c, mine, root)), "only the root's value counts")
		expect(true, errorOf(mpigob.Allgather(c, mine)), "rank 2 cannot encode")
		expect(pair, errorOf(mpigob.Gather(c, mine, root)), "rank 2 cannot encode")
		expect(pair, errorOf(mpigob.Scatter(c, all, root)), "rank 1 cannot encode")
		expect(true, errorOf(mpigob.Scatter(c, all[:2], root)), "root 1 has 2 values for 4 ranks")
		out, short := slices.Repeat(all[:1], len(all)), len(all)
		if c.Rank() == root {
			out, short = all, 2
		}
		expect(pair, errorOf(mpigob.Alltoall(c, out)), "rank 1 cannot encode")
		expect(true, errorOf(mpigob.Alltoall(c, out[:short])), "rank 1 has 2 values for 4 ranks")

		ranks, err := mpigob.Allgather(c, c.Rank())
		assert.NoError(t, err)
		assert.Equal(t, []int{0, 1, 2, 3}, ranks, "the communicator works on")
	})
}

func TestCollectivesWithAnotherType(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) {
		if c.Rank() == 0 {
			assert.NoError(t, errorOf(mpigob.Bcast(c, "text", 0)))
			assert.NoError(t, errorOf(mpi.BcastAppend[byte](c, nil, nil, 0)))
			assert.ErrorIs(t, errorOf(mpigob.Allgather(c, "text")), mpi.ErrTypeMismatch)
			return
		}
		assert.ErrorIs(t, errorOf(mpigob.Bcast(c, 0, 0)), mpi.ErrTypeMismatch)
		assert.ErrorContains(t, errorOf(mpigob.Bcast(c, 0, 0)), "did not call mpigob")
		assert.ErrorContains(t, errorOf(mpigob.Allgather(c, 0)), "cannot decode rank 0's value as int")
	})
}

func TestCollectivesRefuseBadArguments(t *testing.T) {
	refused := func(c *mpi.Comm, root int) {
		assert.ErrorIs(t, errorOf(mpigob.Bcast(c, "", root)), mpi.ErrArg)
		assert.ErrorIs(t, errorOf(mpigob.Gather(c, "", root)), mpi.ErrArg)
		assert.ErrorIs(t, errorOf(mpigob.Scatter(c, []string{"", ""}, root)), mpi.ErrArg)
		assert.ErrorIs(t, errorOf(mpigob.Reduce(c, "", join, root)), mpi.ErrArg)
		assert.ErrorIs(t, errorOf(mpigob.Allreduce(c, "", nil)), mpi.ErrArg)
	}
	run(t, 2, func(c *mpi.Comm) {
		refused(c, -1)
		refused(c, 2)
	})
	refused(nil, 0)
	refused(nil, mpi.Undefined)
	assert.ErrorIs(t, errorOf(mpigob.Allgather(nil, "")), mpi.ErrArg)
	assert.ErrorIs(t, errorOf(mpigob.Alltoall(nil, []string{""})), mpi.ErrArg)
}
