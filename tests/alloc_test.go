//go:build !race

// Under the race detector each request gets a goroutine that stands for its buffer, so these counts would not hold.

package tests

import (
	"slices"
	"testing"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

// Package mpi counts allocations too, but its worlds have no direct copy and no futex.
func TestLongMessagesDoNotAllocate(t *testing.T) {
	eachLMT(t, jobtest.Job{Ranks: 2}, func(c *mpi.Comm) error {
		peer, dst, src := 1-c.Rank(), make([]byte, 2*mib), make([]byte, 2*mib)
		exchange := func() { ok(0, mpi.WaitAll(mpi.Irecv(c, dst, peer, 0), mpi.Isend(c, src, peer, 0))) }
		// The count is the whole process's, and timing decides when it pays once for
		// a new thread or for its first unexpected message. What each message costs
		// shows at every size of its kind.
		for _, sizes := range [][]int{
			{32 * kib, 64 * kib, 96 * kib, 128 * kib}, // these get a head start
			{256 * kib, 512 * kib, mib, 2 * mib},      // each starts a trial, so half its messages go direct
		} {
			var counts []float64
			for _, size := range sizes {
				src = src[:size]
				counts = append(counts, testing.AllocsPerRun(untilDirect+3, exchange))
			}
			must.Zero(slices.Min(counts), "allocations for each exchange of %v bytes: %v", sizes, counts)
		}
		return nil
	})
}
