package mpigob_test

import (
	"maps"
	"math/bits"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpigob"
)

func join(a, b string) string { return a + b }

func first[T any](a, _ T) T { return a }

func TestReductionsKeepTheOrderOfRanks(t *testing.T) {
	word := func(rank int) string { return strings.Repeat(string(rune('a'+rank)), rank%3*10_000) + "," }
	for _, size := range []int{1, 2, 3, 4, 7} {
		want := ""
		for rank := range size {
			want += word(rank)
		}
		run(t, size, func(c *mpi.Comm) {
			wildcard := mpi.IrecvAppend(c, new([]byte), mpi.AnySource, mpi.AnyTag)
			got, err := mpigob.Allreduce(c, word(c.Rank()), join)
			assert.NoError(t, err)
			assert.True(t, want == got)
			for root := range size {
				before := c.Stats()
				got, err = mpigob.Reduce(c, word(c.Rank()), join, root)
				assert.NoError(t, err)
				assert.True(t, c.Rank() == root && got == want || c.Rank() != root && got == "")
				assert.LessOrEqual(t, int(c.Stats().Received-before.Received), bits.Len(uint(size)))
			}
			assert.True(t, wildcard.Cancel(), "the program's receive has matched nothing")
		})
	}
}

func TestOpMayChangeItsOperands(t *testing.T) {
	run(t, 3, func(c *mpi.Comm) {
		mine := map[int]bool{c.Rank(): true}
		all, err := mpigob.Allreduce(c, mine, func(a, b map[int]bool) map[int]bool {
			maps.Copy(a, b)
			clear(b)
			return a
		})
		assert.NoError(t, err)
		assert.Equal(t, map[int]bool{0: true, 1: true, 2: true}, all)
		assert.Equal(t, map[int]bool{c.Rank(): true}, mine)
	})
}

func TestReductionsLeaveNoRankWaitingAfterAFailure(t *testing.T) {
	const size, root = 7, 3
	run(t, size, func(c *mpi.Comm) {
		expect := func(concerned bool, kind, err error) {
			if !concerned {
				kind = nil
			}
			assert.ErrorIs(t, err, kind, "rank %d", c.Rank())
		}
		for bad := range size {
			mine := list(1)
			if c.Rank() == bad {
				mine = nil
			}
			expect(c.Rank() == bad || c.Rank() == root, mpi.ErrArg, errorOf(mpigob.Reduce(c, mine, first, root)))
			expect(true, mpi.ErrArg, errorOf(mpigob.Allreduce(c, mine, first)))
		}

		// Rank 4 is the one that combines rank 5's value with its own.
		spoil := func(a, _ *node) *node {
			if c.Rank() == 4 {
				return nil
			}
			return a
		}
		expect(c.Rank() == 4 || c.Rank() == root, mpi.ErrArg, errorOf(mpigob.Reduce(c, list(1), spoil, root)))
		var reduced, everywhere error
		if c.Rank() == 5 {
			reduced, everywhere = errorOf(mpigob.Reduce(c, 1, first, root)), errorOf(mpigob.Allreduce(c, 1, first))
		} else {
			reduced, everywhere = errorOf(mpigob.Reduce(c, "", join, root)), errorOf(mpigob.Allreduce(c, "", join))
		}
		expect(c.Rank() == 4 || c.Rank() == root, mpi.ErrTypeMismatch, reduced)
		expect(true, mpi.ErrTypeMismatch, everywhere)
		assert.ErrorContains(t, everywhere, "rank 4 cannot decode rank 5's value as string")

		got, err := mpigob.Allreduce(c, "o", join)
		assert.NoError(t, err)
		assert.Equal(t, "ooooooo", got, "the communicator works on")
	})
}
