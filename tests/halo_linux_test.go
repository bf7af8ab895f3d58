package tests

import (
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
	"github.com/nempi/nempi/tests/proctest"
)

// A circle is a plan in which each rank sends the next a dense edge and one with gaps.
type circle struct {
	*mpi.Persistent
	rank, from      int
	src, dst, twice []byte // twice gets src's bytes at its even offsets
}

func newCircle(c *mpi.Comm, size int) *circle {
	to := (c.Rank() + 1) % c.Size()
	r := &circle{rank: c.Rank(), from: (c.Rank() + c.Size() - 1) % c.Size(), src: make([]byte, size), dst: make([]byte, size), twice: make([]byte, 2*size)}
	r.Persistent = ok(c.Halo(
		[]mpi.Edge{{Rank: r.from, Tag: 1, View: mpi.Strided(r.twice, size, 1, 2)}, {Rank: r.from, View: mpi.Whole(r.dst)}},
		[]mpi.Edge{{Rank: to, View: mpi.Whole(r.src)}, {Rank: to, Tag: 1, View: mpi.Whole(r.src)}}))
	return r
}

func (r *circle) start(round int) mpi.Request {
	copy(r.src, pattern(len(r.src), 10*round+r.rank))
	return r.Start()
}

func (r *circle) finish(request mpi.Request, round int) {
	ok(request.Wait())
	want, spread := pattern(len(r.dst), 10*round+r.from), make([]byte, len(r.twice))
	for i, b := range want {
		spread[2*i] = b
	}
	mustMatch(want, r.dst)
	mustMatch(spread, r.twice)
}

func TestHaloBetweenProcesses(t *testing.T) {
	jobtest.Job{Ranks: 3}.Run(t, func(c *mpi.Comm) error {
		before := proctest.SharedMappings()
		for _, size := range []int{0, 5, 3000, 300*kib + 1} {
			r, sent := newCircle(c, size), c.Stats().Sent
			for round := 0; round < 200 && round*size < mib; round++ {
				request := r.start(round)
				if round == 1 {
					<-request.Done()
				}
				r.finish(request, round)
			}
			must.Equal(sent, c.Stats().Sent, "messages")
			must.Equal(before+1, proctest.SharedMappings())
			must.NoError(r.Free())
			must.Equal(before, proctest.SharedMappings())
		}
		return nil
	})
}

func TestHaloUsesMessagesIfOneRankCannotHaveItsMemory(t *testing.T) {
	jobtest.Job{Ranks: 3}.Run(t, func(c *mpi.Comm) error {
		newCircle(c, 8) // the runtime's poller gets its descriptors while it can
		for short := range c.Size() {
			allow := func() {}
			if c.Rank() == short {
				allow = proctest.DenyDescriptors()
			}
			r, sent := newCircle(c, 1000), c.Stats().Sent
			allow()
			r.finish(r.start(short), short)
			must.Equal(sent+1, c.Stats().Sent, "messages")
		}
		return nil
	})
}

func TestManyHalosAtOnce(t *testing.T) { manyHalos(t, 300) }

// manyHalos has two ranks start that many plans, in opposite orders.
func manyHalos(t *testing.T, plans int) {
	jobtest.Job{Ranks: 2, Timeout: 5 * time.Minute}.Run(t, func(c *mpi.Comm) error {
		circles, requests := make([]*circle, plans), make([]mpi.Request, plans)
		for i := range circles {
			circles[i] = newCircle(c, 8)
		}
		must.Less(proctest.Descriptors(), 100, "descriptors")
		for i := range circles {
			i = []int{i, plans - 1 - i}[c.Rank()]
			requests[i] = circles[i].start(i)
		}
		for i, r := range circles {
			r.finish(requests[i], i)
		}
		return nil
	})
}

func TestDroppedHalosAreUnmapped(t *testing.T) {
	const plans = 160 // 80 MiB of rings
	jobtest.Job{Ranks: 2}.Run(t, func(c *mpi.Comm) error {
		debug.SetGCPercent(-1) // as in a program whose heap is large, and does not grow
		before := proctest.SharedMappings()
		edges := []mpi.Edge{{Rank: 1 - c.Rank(), View: mpi.Whole(make([]byte, 256*kib))}}
		for range plans {
			ok(c.Halo(edges, []mpi.Edge{{Rank: 1 - c.Rank(), View: mpi.Strided([]byte{0}, 256*kib, 1, 0)}}))
		}
		for proctest.SharedMappings() > before+plans/2 { // the runtime unmaps them on a goroutine of its own
			runtime.Gosched()
		}
		return nil
	})
}

func TestStalledHaloNamesTheNeighbour(t *testing.T) {
	t.Parallel()
	result := diagnose(t, jobtest.Job{Ranks: 3}, "-check", func(c *mpi.Comm) error {
		r := newCircle(c, 8)
		if c.Rank() == 1 {
			await(c, 2)
		}
		ok(r.Start().Wait())
		return nil
	})
	require.NotZero(t, result.Status)
	require.Regexp(t, `rank 2: in Wait at .*, for Halo, which waits for rank 1\n`, result.Stderr)
	require.Contains(t, result.Stderr, "deadlock: ")
}
