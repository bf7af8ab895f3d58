package tests

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

// aroundThresholds returns the lengths at which a message changes its way, and their neighbours.
func aroundThresholds() []int {
	sizes := []int{0, 1, 3, 12_345, 100_003, 777_777}
	for _, at := range []int{32, 80, 192, kib, 2112, 16 * kib, 32 * kib, 64 * kib, 256 * kib, mib, 2 * mib} {
		sizes = append(sizes, at-1, at, at+1)
	}
	return sizes
}

// sweep exchanges each size both ways, between unaligned buffers with guards.
func sweep(c *mpi.Comm) error {
	const guard = 64
	peer, longest := 1-c.Rank(), 2*mib+2*guard
	mine, theirs := pattern(longest, c.Rank()), pattern(longest, peer)
	mem, blank := make([]byte, longest+2*guard), bytes.Repeat([]byte{0xEE}, longest+2*guard)
	for _, size := range aroundThresholds() {
		// With its neighbours, a size is repeated past the trial of direct copy.
		for round := range untilDirect {
			at := guard + round*5%16
			src, dst := mine[round:][:size], mem[at:at+size]
			copy(mem, blank[:at+size+guard])
			switch {
			case round%2 == 1:
				must.NoError(mpi.WaitAll(mpi.Irecv(c, dst, peer, round), mpi.Isend(c, src, peer, round)))
			case c.Rank() == 0:
				must.NoError(mpi.Send(c, src, peer, round))
				must.Equal(size, ok(mpi.Recv(c, dst, peer, round)).Count)
			default:
				must.Equal(size, ok(mpi.Recv(c, dst, peer, round)).Count)
				must.NoError(mpi.Ssend(c, src, peer, round))
			}
			mustMatch(theirs[round:][:size], dst)
			mustMatch(blank[:at], mem[:at])
			mustMatch(blank[:guard], mem[at+size:][:guard])
		}
	}
	stats := c.Stats()
	must.Positive(stats.Eager)
	must.Positive(stats.Pipelined)
	must.Equal(directExpected(c), stats.Direct > 0, "whether direct copy was used")
	return nil
}

func TestSizes(t *testing.T) { eachLMT(t, jobtest.Job{Ranks: 2}, sweep) }

func TestSizesOnOneThread(t *testing.T) {
	eachLMT(t, jobtest.Job{Ranks: 2, Env: []string{"GOMAXPROCS=1"}}, sweep)
}

// A pair's first packets go by cells, which TestSizes soon leaves behind.
func TestSizesBeforeAPairHasARing(t *testing.T) {
	const ranks = 4
	jobtest.Job{Ranks: ranks}.Run(t, func(c *mpi.Comm) error {
		for by, thresholds := range [ranks - 1][]int{{1, 32, 80}, {192, kib, 2112}, {16 * kib}} {
			from, to := (c.Rank()+ranks-1-by)%ranks, (c.Rank()+1+by)%ranks
			for _, at := range thresholds {
				for size := at - 1; size <= at+1; size++ {
					sent := mpi.Isend(c, pattern(size, c.Rank()), to, 0)
					expect(c, pattern(size, from), from, 0)
					ok(sent.Wait())
				}
			}
		}
		return nil
	})
}

func TestTruncationOfLongMessages(t *testing.T) {
	eachLMT(t, jobtest.Job{Ranks: 2}, func(c *mpi.Comm) error {
		src := pattern(mib, 1)
		for _, room := range []int{20_001, 256*kib - 1, 256 * kib, mib - 1} {
			for range untilDirect {
				if c.Rank() == 0 {
					must.NoError(mpi.Send(c, src, 1, 0))
					continue
				}
				mem := make([]byte, mib+8)
				_, err := mpi.Recv(c, mem[:room], 0, 0)
				must.ErrorIs(err, mpi.ErrTruncated)
				mustMatch(src[:room], mem[:room])
				mustMatch(make([]byte, len(mem)-room), mem[room:])
			}
		}
		return nil
	})
}

// fanIn has every other rank send windows of messages to rank 0 at once.
func fanIn(rounds, window int, sizes ...int) func(*mpi.Comm) error {
	return func(c *mpi.Comm) error {
		noise := pattern(2*mib, 1)
		message := func(rank, i int) []byte { return noise[rank*1009+i:][:sizes[(i+rank)%len(sizes)]] }
		for round := range rounds {
			var requests []mpi.Request
			got := map[[2]int][]byte{}
			for i := round * window; i < (round+1)*window; i++ {
				if c.Rank() > 0 {
					requests = append(requests, mpi.Isend(c, message(c.Rank(), i), 0, 0))
					continue
				}
				for rank := 1; rank < c.Size(); rank++ {
					dst := make([]byte, len(message(rank, i)))
					got[[2]int{rank, i}], requests = dst, append(requests, mpi.Irecv(c, dst, rank, 0))
				}
			}
			must.NoError(mpi.WaitAll(requests...))
			for which, dst := range got {
				if !bytes.Equal(message(which[0], which[1]), dst) {
					return fmt.Errorf("message %d from rank %d is wrong", which[1], which[0])
				}
			}
		}
		return nil
	}
}

func TestSendersContendForCopyBuffers(t *testing.T) {
	eachLMT(t, jobtest.Job{Ranks: 7}, fanIn(5, 6, 20*kib+1, 300*kib+7, 400*kib, 70*kib))
}

func TestMoreBusySendersThanRings(t *testing.T) {
	jobtest.Job{Ranks: 15}.Run(t, fanIn(4, 300, 8, 0, 33, 200, 8, 3000, 8, 81, 16*kib, 8, 17*kib))
}

func TestManyRanks(t *testing.T) {
	ranks := 66 // more than a word has bits
	if jobtest.Race() {
		ranks = 32 // the detector multiplies each process's memory
	}
	manyRanks(t, ranks)
}

func manyRanks(t *testing.T, ranks int) {
	jobtest.Job{Ranks: ranks}.Run(t, func(c *mpi.Comm) error {
		passAround(c, 8, 2)
		passAround(c, 100*kib, 1)
		must.Equal(ranks*(ranks-1)/2, ok(mpi.AllreduceValue(c, c.Rank(), mpi.Sum)))
		return nil
	})
}
