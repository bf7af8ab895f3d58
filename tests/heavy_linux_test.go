//go:build heavy

package tests

import (
	"fmt"
	"testing"
	"time"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

func TestRanksWaitTenSecondsIdle(t *testing.T) { waitForASleeper(t, 10*time.Second) }

func TestHundredsOfRanks(t *testing.T) { manyRanks(t, 256) }

func TestAMessageOfOver2GiB(t *testing.T) {
	const count = 2*gib/8 + 1001
	eachLMT(t, jobtest.Job{Ranks: 2, Timeout: 3 * time.Minute}, func(c *mpi.Comm) error {
		direct := directExpected(c)
		if direct {
			// The longest messages share one trial, which these bring up to direct copy.
			passAround(c, 64*mib, untilDirect-2)
		}
		buf, before := make([]int64, count), c.Stats().Direct
		if c.Rank() == 0 {
			for i := range buf {
				buf[i] = int64(i + 1)
			}
			must.NoError(mpi.Send(c, buf, 1, 0))
			must.Equal(direct, c.Stats().Direct > before)
			return nil
		}
		want := mpi.Status{Count: count, Bytes: 8 * count}
		must.Equal(want, ok(c.Probe(0, 0)))
		must.Equal(want, ok(mpi.Recv(c, buf, 0, 0)))
		for i, v := range buf {
			if v != int64(i+1) {
				return fmt.Errorf("element %d is %d", i, v)
			}
		}
		return nil
	})
}

func TestA1GiBViewNeedsNoCopy(t *testing.T) {
	if jobtest.Race() {
		t.Skip("the race detector's own memory would be counted")
	}
	jobtest.Job{Ranks: 2, Timeout: 3 * time.Minute}.Run(t, func(c *mpi.Comm) error {
		const count = gib / 8
		block := []int{8, 16}[c.Rank()] // each followed by a gap of one
		buf := make([]int64, count/block*(block+1))
		place := func(i int) *int64 { return &buf[i+i/block] }
		for i := range count {
			*place(i) = int64(i*(1-c.Rank()) + 1)
		}
		view, before := mpi.Strided(buf, count/block, block, block+1), peakMemory()
		if c.Rank() == 0 {
			must.NoError(mpi.SendView(c, view, 1, 0))
		} else {
			must.Equal(count, ok(mpi.RecvView(c, view, 0, 0)).Count)
		}
		added := peakMemory() - before
		fmt.Printf("rank %d added %d KiB\n", c.Rank(), added/kib)
		must.Less(added, 16*mib)
		for i := range count {
			if *place(i) != int64(i+1) {
				return fmt.Errorf("element %d is %d", i, *place(i))
			}
		}
		return nil
	})
}

// The bound is 64 MiB for those that come with their bytes, and an envelope for each of the rest.
func TestAMillionWaitingMessagesTakeTheirEnvelopes(t *testing.T) {
	const count, envelopeBytes = 1 << 20, 96
	jobtest.Job{Ranks: 2}.Run(t, func(c *mpi.Comm) error {
		if c.Rank() == 0 {
			values, sends := make([]int, count), make([]mpi.Request, count)
			for i := range values {
				values[i] = i
				sends[i] = mpi.Isend(c, values[i:i+1], 1, 0)
			}
			signal(c, 1)
			return mpi.WaitAll(sends...)
		}
		before := jobtest.LiveHeap()
		await(c, 0)
		held := jobtest.LiveHeap() - before
		fmt.Println(held/mib, "MiB")
		must.Less(held, 64*mib+(count-64*mib/256)*envelopeBytes)
		for i := range count {
			must.Equal(i, value[int](c, 0, 0))
		}
		return nil
	})
}
