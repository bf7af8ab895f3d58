package mpi_test

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/internal/seeded"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/core"
)

// laps is a length in bytes that goes round the largest ring more than twice.
const laps = 600<<10 + 24

// A shape is count blocks of block bytes, with gap bytes after each.
type shape struct{ count, block, gap int }

func randomShape(r *rand.Rand, size int) shape {
	if block := []int{1, 3, 8, 24, 1000}[r.IntN(5)]; size%block == 0 && size/block < 30_000 && r.IntN(3) > 0 {
		return shape{size / block, block, 1 + r.IntN(9)}
	}
	return shape{1, size, 0}
}

// spread is the model of a view: it returns memory that holds packed in s, with fill in the gaps.
func (s shape) spread(packed []byte, fill byte) []byte {
	mem := bytes.Repeat([]byte{fill}, s.count*(s.block+s.gap))
	for i := range s.count {
		copy(mem[i*(s.block+s.gap):], packed[i*s.block:][:s.block])
	}
	return mem
}

func (s shape) view(mem []byte) mpi.View { return mpi.Strided(mem, s.count, s.block, s.block+s.gap) }

// An arc is a send edge and its partner. Either rank may be ProcNull.
type arc struct {
	from, to, tag, size int
	src, dst            shape
	srcMem, dstMem      []byte // on the ranks that have them
}

// A graph is one rank's copy of all the arcs of a plan.
type graph struct {
	rank int
	arcs []arc
	plan *mpi.Persistent
}

const srcGap, dstGap = 0xaa, 0x55

// randomGraph gives the same arcs to each rank that has the same seed. The first arc has the given size.
func randomGraph(c *mpi.Comm, seed uint64, firstSize int) *graph {
	r, g := rand.New(rand.NewPCG(seed, 0)), &graph{rank: c.Rank()}
	anyRank := func() int {
		if r.IntN(10) == 0 {
			return mpi.ProcNull
		}
		return r.IntN(c.Size())
	}
	for i := range 1 + r.IntN(5*c.Size()) {
		a := arc{from: anyRank(), to: anyRank(), tag: []int{0, 1, 2, 7, mpi.MaxTag}[r.IntN(5)]}
		a.size = []int{0, 0, 1, 24, 64, r.IntN(200), 24 * r.IntN(200), 3000 * r.IntN(8)}[r.IntN(8)]
		if i == 0 {
			a.from, a.to, a.size = r.IntN(c.Size()), r.IntN(c.Size()), firstSize
		}
		a.src, a.dst = randomShape(r, a.size), randomShape(r, a.size)
		taken := func(b arc) bool { return a.from == b.from && a.to == b.to && a.tag == b.tag }
		if a.from == mpi.ProcNull || a.to == mpi.ProcNull || !slices.ContainsFunc(g.arcs, taken) {
			g.arcs = append(g.arcs, a)
		}
	}
	var recv, send []mpi.Edge
	for i := range g.arcs {
		a := &g.arcs[i]
		if a.from == g.rank {
			a.srcMem = a.src.spread(make([]byte, a.size), srcGap)
			send = append(send, mpi.Edge{Rank: a.to, Tag: a.tag, View: a.src.view(a.srcMem)})
		}
		if a.to == g.rank {
			a.dstMem = a.dst.spread(make([]byte, a.size), dstGap)
			recv = append(recv, mpi.Edge{Rank: a.from, Tag: a.tag, View: a.dst.view(a.dstMem)})
		}
	}
	slices.Reverse(recv) // the order of the lists means nothing
	g.plan = ok(c.Halo(recv, send))
	clear(recv)
	clear(send)
	return g
}

// start fills the send views for a round, and starts the plan.
func (g *graph) start(round int) mpi.Request {
	for i, a := range g.arcs {
		if a.from == g.rank {
			copy(a.srcMem, a.src.spread(pattern(a.size, 100*round+i), srcGap))
		}
	}
	return g.plan.Start()
}

// check spoils the send views, and compares the receive views with what a round should leave there.
func (g *graph) check(round int) {
	for i, a := range g.arcs {
		clear(a.srcMem)
		if a.to == g.rank && a.from == mpi.ProcNull {
			mustMatch(a.dst.spread(make([]byte, a.size), dstGap), a.dstMem)
		} else if a.to == g.rank {
			mustMatch(a.dst.spread(pattern(a.size, 100*round+i), dstGap), a.dstMem)
		}
	}
}

// exchangeRandomly runs three plans at once, which each rank starts in an order of its own.
func exchangeRandomly(c *mpi.Comm, seed uint64, firstSize, rounds int) {
	graphs := []*graph{randomGraph(c, seed, firstSize), randomGraph(c, seed+1, 8), randomGraph(c, seed+2, 0)}
	own, requests := rand.New(rand.NewPCG(seed, uint64(1+c.Rank()))), make([]mpi.Request, len(graphs))
	for round := range rounds {
		for _, i := range own.Perm(len(graphs)) {
			requests[i] = graphs[i].start(round)
		}
		for _, i := range own.Perm(len(graphs)) {
			if own.IntN(4) == 0 {
				<-requests[i].Done()
			}
			must.Equal(noStatus, ok(requests[i].Wait()))
			graphs[i].check(round)
		}
	}
}

func TestHaloAgainstAModel(t *testing.T) {
	seed := seeded.Seed(t)
	for _, ranks := range []int{1, 2, 5} {
		run(t, ranks, func(c *mpi.Comm) error {
			exchangeRandomly(c, seed, 1000, 8)
			exchangeRandomly(c, seed+10, laps, 2)
			return nil
		})
	}
}

func TestHaloOnInterleavedHostsAndUnderCheck(t *testing.T) {
	seed := seeded.Seed(t)
	for _, check := range []bool{false, true} {
		local := core.Local{Size: 6, Hosts: []int{0, 1, 2, 1, 0, 1}, Settings: job.Settings{Check: check}}
		require.NoError(t, local.Run(func(world *core.Comm) error {
			c := (*mpi.Comm)(world)
			exchangeRandomly(c, seed, 40<<10, 3)
			exchangeRandomly(ok(c.Split(min(c.Rank(), 1), -c.Rank())), seed, 40<<10, 3)
			return nil
		}))
	}
}

// edge returns a list of one edge.
func edge[T any](rank, tag int, buf []T) []mpi.Edge {
	return []mpi.Edge{{Rank: rank, Tag: tag, View: mpi.Whole(buf)}}
}

// oneWay returns a plan in which rank 0 sends buf to rank 1.
func oneWay(c *mpi.Comm, buf []byte) *mpi.Persistent {
	switch c.Rank() {
	case 0:
		return ok(c.Halo(nil, edge(1, 0, buf)))
	case 1:
		return ok(c.Halo(edge(0, 0, buf), nil))
	}
	return ok(c.Halo(nil, nil))
}

func TestHaloWritesNothingBeforeItsOwnStart(t *testing.T) {
	const rounds = 40
	for _, size := range []int{8, 1000, 100 << 10} {
		run(t, 3, func(c *mpi.Comm) error {
			buf := make([]byte, size)
			plan := oneWay(c, buf)
			for round := 0; round < rounds && round*size < laps; round++ {
				switch c.Rank() {
				case 0: // it runs ahead as far as it can
					copy(buf, pattern(size, round))
					sent := plan.Start()
					signal(c, 1)
					ok(sent.Wait())
				case 1:
					clear(buf)
					await(c, 0)
					mustMatch(make([]byte, size), buf)
					ok(plan.Start().Wait())
					mustMatch(pattern(size, round), buf)
				} // rank 2 has no edges, and nobody needs it to start
			}
			return nil
		})
	}
}

func TestHaloWaitsForALateNeighbourAndMatchesNothingElse(t *testing.T) {
	for _, size := range []int{0, 8} {
		run(t, 2, func(c *mpi.Comm) error {
			buf := make([]byte, size)
			plan := oneWay(c, buf)
			if c.Rank() == 0 {
				must.NoError(mpi.Send(c, pattern(size, 1), 1, 0))
				await(c, 1)
				copy(buf, pattern(size, 2))
				return errOf(plan.Start().Wait())
			}
			received := plan.Start()
			expect(c, pattern(size, 1), 0, 0)
			wildcard := mpi.Irecv(c, make([]byte, size), mpi.AnySource, mpi.AnyTag)
			mustBePending(received)
			must.False(received.Cancel())
			must.ErrorIs(errOf(plan.Start().Wait()), mpi.ErrArg)
			signal(c, 0)
			ok(received.Wait())
			mustMatch(pattern(size, 2), buf)
			must.True(wildcard.Cancel())
			return nil
		})
	}
}

func TestHaloCompletesWithNoFurtherCall(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) error {
		peer, dst, own := 1-c.Rank(), make([]byte, laps), make([]byte, laps)
		src := pattern(laps, c.Rank())
		request := ok(c.Halo(append(edge(peer, 0, dst), edge(c.Rank(), 0, own)...), append(edge(peer, 0, src), edge(c.Rank(), 0, src)...))).Start()
		<-request.Done()
		mustMatch(pattern(laps, peer), dst)
		mustMatch(src, own)
		return errOf(request.Wait())
	})
}

func TestFreeLetsAStartedOperationFinish(t *testing.T) {
	for name, prepare := range map[string]func(c *mpi.Comm, buf []byte) *mpi.Persistent{
		"Halo": oneWay,
		"SendInit and RecvInit": func(c *mpi.Comm, buf []byte) *mpi.Persistent {
			if c.Rank() == 0 {
				return ok(mpi.SendInit(c, buf, 1, 0))
			}
			return ok(mpi.RecvInit(c, buf, 0, 0))
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, 2, func(world *mpi.Comm) error {
				for _, size := range []int{8, laps} {
					c, buf := ok(world.Dup()), pattern(size, world.Rank())
					p, idle := prepare(c, buf), prepare(c, buf)
					if c.Rank() == 1 {
						await(world, 0)
					}
					request := p.Start()
					must.NoError(p.Free())
					must.ErrorIs(errOf(p.Start().Wait()), mpi.ErrClosed)
					must.ErrorIs(p.Free(), mpi.ErrClosed)
					must.NoError(c.Free())
					if c.Rank() == 0 {
						signal(world, 1)
					}
					ok(request.Wait())
					mustMatch(pattern(size, 0), buf)
					must.ErrorIs(errOf(idle.Start().Wait()), mpi.ErrClosed)
					must.NoError(idle.Free())
					must.ErrorIs(errOf(c.Halo(nil, nil)), mpi.ErrClosed)
				}
				return nil
			})
		})
	}
}

func TestHaloAndFreeOfNothing(t *testing.T) {
	require.ErrorIs(t, errOf((*mpi.Comm)(nil).Halo(nil, nil)), mpi.ErrArg)
	require.ErrorIs(t, (*mpi.Persistent)(nil).Free(), mpi.ErrArg)
	require.ErrorIs(t, new(mpi.Persistent).Free(), mpi.ErrArg)
}

func TestHaloFailsOnEveryRank(t *testing.T) {
	four := make([]int32, 4)
	// Rank 0 receives four from rank 2 with tag 5. These are rank 2's edges.
	good := edge(0, 5, four)
	cases := []struct {
		recv, send []mpi.Edge
		kind       error
		text       string
	}{
		{nil, append(edge(0, 5, four), edge(3, 0, four)...), mpi.ErrArg, "in rank 2's edges, send[1]: rank 3 is not in this communicator"},
		{edge(mpi.AnySource, 0, four), good, mpi.ErrArg, "recv[0]: rank -2 is not"},
		{edge(0, mpi.AnyTag, four), good, mpi.ErrArg, "recv[0]: tag -4 is not"},
		{nil, []mpi.Edge{{Tag: 5, View: mpi.Strided(four, 4, 1, 2)}}, mpi.ErrArg, "send[0]: strided view"},
		{nil, edge(0, 5, []string{""}), mpi.ErrArg, "send[0]: "},
		{nil, edge(0, 5, []string{""}), mpi.ErrPointerType, "send[0]: "},
		{nil, slices.Concat(good, edge(mpi.ProcNull, 5, four), good), mpi.ErrArg, "send[0] and send[2] are both to rank 0 with tag 5"},
		{slices.Concat(edge(1, 1, four), edge(1, 1, four)), good, mpi.ErrArg, "recv[0] and recv[1] are both from rank 1 with tag 1"},
		{nil, nil, mpi.ErrArg, "in rank 0's edges, recv[0] (from rank 2, tag 5) has no partner"},
		{nil, edge(0, 6, four), mpi.ErrArg, "recv[0] (from rank 2, tag 5) has no partner"},
		{nil, append(edge(0, 4, four), good...), mpi.ErrArg, "rank 2's send[0] (to rank 0, tag 4) has no partner"},
		{nil, append(edge(1, 5, four[:0]), good...), mpi.ErrArg, "rank 2's send[0] (to rank 1, tag 5) has no partner"},
		{edge(2, 5, four), good, mpi.ErrArg, "recv[0] (from rank 2, tag 5) has no partner"},
		{nil, edge(0, 5, four[:3]), mpi.ErrTypeMismatch, "recv[0] (from rank 2, tag 5) has 16 bytes of int32, but rank 2's send[0] (to rank 0, tag 5) has 12"},
		{nil, edge(0, 5, make([]int32, 5)), mpi.ErrTypeMismatch, "has 20 bytes of int32"},
		{nil, edge(0, 5, make([]float32, 4)), mpi.ErrTypeMismatch, "has 16 bytes of float32"},
		{nil, edge(0, 5, make([]byte, 16)), nil, ""},
	}
	run(t, 3, func(c *mpi.Comm) error {
		for _, test := range cases {
			recv, send := [][]mpi.Edge{edge(2, 5, four), nil, test.recv}[c.Rank()], [][]mpi.Edge{nil, nil, test.send}[c.Rank()]
			plan, err := c.Halo(recv, send)
			must.ErrorIs(err, test.kind, test.text)
			if test.kind != nil {
				must.Nil(plan)
				must.ErrorContains(err, test.text)
			}
		}
		return nil
	})
}

func TestCheckRefusesHaloReceivesThatOverlap(t *testing.T) {
	require.NoError(t, core.Local{Size: 2, Settings: job.Settings{Check: true}}.Run(func(world *core.Comm) error {
		c, mem := (*mpi.Comm)(world), make([]int32, 8)
		columns := func(second int) error {
			edges := []mpi.Edge{
				{Rank: 1 - c.Rank(), Tag: 1, View: mpi.Strided(mem, 3, 1, 2)},
				{Rank: 1 - c.Rank(), Tag: 0, View: mpi.Strided(mem[second:], 3, 1, 2)},
			}
			if c.Rank() == 0 {
				return errOf(c.Halo(nil, edges))
			}
			return errOf(c.Halo(edges, nil))
		}
		must.ErrorIs(columns(2), mpi.ErrArg)
		must.ErrorContains(columns(2), "the views of recv[1] (from rank 0, tag 0) and recv[0] (from rank 0, tag 1) overlap")
		return columns(1)
	}))
}

func TestADroppedHaloIsCollected(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) error {
		buf := new([1000]byte)
		watched := weak.Make(buf)
		ok(oneWay(c, buf[:]).Start().Wait())
		must.NoError(c.Barrier())
		runtime.GC()
		must.Nil(watched.Value())
		return nil
	})
}

func TestHaloOfThousandsOfEdges(t *testing.T) {
	const edges, size = 3000, 100
	run(t, 2, func(c *mpi.Comm) error {
		peer, src, dst := 1-c.Rank(), pattern(edges*size, c.Rank()), make([]byte, edges*size)
		var recv, send []mpi.Edge
		for i := range edges {
			recv = append(recv, edge(peer, edges-i, dst[i*size:][:size])...)
			send = append(send, edge(peer, edges-i, src[i*size:][:size])...)
		}
		ok(ok(c.Halo(recv, send)).Start().Wait())
		mustMatch(pattern(edges*size, peer), dst)
		return nil
	})
}
