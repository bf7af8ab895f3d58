package coll

import (
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
)

var mem = layout.Bytes[uint64]

// succeed ends the job on an error, as the other ranks might wait for ever.
func succeed(err error) {
	if err != nil {
		panic(err)
	}
}

// A trial is one rank's part in running an algorithm on blocks of n elements.
type trial struct {
	*round
	*colltest.Model
	rank, n, root int
}

func (t trial) parts(s []uint64) *Parts { return &Parts{Mem: mem(s), Block: 8 * t.n} }

// atRoot returns s at the root, or everywhere if there is none.
func (t trial) atRoot(s []uint64) []uint64 {
	if t.root == t.rank || t.root == Everyone {
		return s
	}
	return nil
}

func bcasting(algorithm func(*round, []byte)) func(trial) (want, got []uint64) {
	return func(t trial) (want, got []uint64) {
		got = t.Input(t.rank, t.n)
		t.countFrom(t.root)
		algorithm(t.round, mem(got))
		return t.Input(t.root, t.n), got
	}
}

func reducing(algorithm func(*reduction, []byte, func(dst, src []uint64))) func(trial) (want, got []uint64) {
	return func(t trial) (want, got []uint64) {
		got = t.atRoot(make([]uint64, t.n))
		x := newReduction(t.round, mem(got), mem(t.Input(t.rank, t.n)), t.root)
		algorithm(&x, mem(got), colltest.Mix)
		t.fail(x.end())
		return t.atRoot(t.Reduced(t.n)), got
	}
}

func scanning(algorithm func(*round, []byte, []byte, func(dst, src []uint64), bool), exclusive bool) func(trial) (want, got []uint64) {
	return func(t trial) (want, got []uint64) {
		got = t.Input(t.rank, t.n)
		algorithm(t.round, mem(got), mem(got), colltest.Compose, exclusive)
		if exclusive && t.rank > 0 {
			return t.Scanned(t.rank-1, t.n), got
		}
		return t.Scanned(t.rank, t.n), got
	}
}

func gathering(algorithm func(t trial, dst, src []uint64)) func(trial) (want, got []uint64) {
	return func(t trial) (want, got []uint64) {
		got = t.atRoot(make([]uint64, t.size*t.n))
		algorithm(t, got, t.Input(t.rank, t.n))
		return t.atRoot(t.Gathered(t.Even(t.n))), got
	}
}

func scattering(algorithm func(t trial, dst, src []uint64)) func(trial) (want, got []uint64) {
	return func(t trial) (want, got []uint64) {
		got = make([]uint64, t.n)
		algorithm(t, got, t.atRoot(t.Gathered(t.Even(t.n))))
		return t.Input(t.rank, t.n), got
	}
}

func transposing(algorithm func(*round, *Parts, *Parts)) func(trial) (want, got []uint64) {
	return func(t trial) (want, got []uint64) {
		got = make([]uint64, t.size*t.n)
		algorithm(t.round, t.parts(got), t.parts(t.Input(t.rank, t.size*t.n)))
		return t.Transposed(t.rank, func(int) []int { return t.Even(t.n) }), got
	}
}

// A cost is what one rank sends, or receives: messages, and bytes in blocks.
type cost struct{ messages, blocks int }

// An algorithm's bound is the most that it costs any of p ranks, where lg is the
// logarithm of p rounded up, and a block is one element for each rank.
type algorithm struct {
	name   string
	rooted bool
	run    func(t trial) (want, got []uint64)
	bound  func(p, lg int) cost
}

// folded is 1 where ranks fold in pairs.
func folded(p int) int { return min(p&(p-1), 1) }

var algorithms = []algorithm{
	{"barrier", false, func(t trial) (_, _ []uint64) { t.barrier(); return }, func(_, lg int) cost { return cost{lg, 0} }},
	{"bcast by tree", true, bcasting((*round).bcastByTree), func(_, lg int) cost { return cost{lg, lg} }},
	// The third block is for the headings.
	{"bcast in parts", true, bcasting((*round).bcastInParts), func(_, lg int) cost { return cost{4 * lg, 3} }},
	{"reduce by tree", true, reducing(reduceWhole), func(_, lg int) cost { return cost{lg, lg} }},
	{"reduce by halving", true, reducing(reduceByHalving), func(p, lg int) cost { return cost{2 * lg, 2 + folded(p)} }},
	{"allreduce by doubling", false, reducing(reduceWhole), func(_, lg int) cost { return cost{lg, lg} }},
	{"allreduce by halving", false, reducing(reduceByHalving), func(p, lg int) cost { return cost{2 * lg, 2 + folded(p)} }},
	// A fold takes in p blocks, and makes a piece of the halving up to two.
	{"reduce and scatter", false, func(t trial) (want, got []uint64) {
		got = make([]uint64, t.n)
		reduceScatter(t.round, mem(got), mem(t.Input(t.rank, t.size*t.n)), colltest.Mix)
		return t.Reduced(t.size * t.n)[t.rank*t.n:][:t.n], got
	}, func(p, lg int) cost { return cost{lg + 1, p + folded(p)*2*p} }},
	{"scan by doubling", false, scanning(scanByDoubling, false), func(_, lg int) cost { return cost{lg, lg} }},
	{"exscan by doubling", false, scanning(scanByDoubling, true), func(_, lg int) cost { return cost{lg + 1, lg + 1} }},
	{"scan by chain", false, scanning(scanByChain, false), func(int, int) cost { return cost{1, 1} }},
	{"exscan by chain", false, scanning(scanByChain, true), func(int, int) cost { return cost{1, 1} }},
	{"gather by tree", true, gathering(func(t trial, dst, src []uint64) { t.gatherByTree(mem(dst), mem(src), t.root) }),
		func(p, lg int) cost { return cost{lg, p - 1} }},
	{"gather directly", true, gathering(func(t trial, dst, src []uint64) { t.gatherDirectly(t.parts(dst), mem(src), t.root) }),
		func(p, _ int) cost { return cost{p - 1, p - 1} }},
	{"scatter by tree", true, scattering(func(t trial, dst, src []uint64) { t.scatterByTree(mem(dst), mem(src), t.root) }),
		func(p, lg int) cost { return cost{lg, p - 1} }},
	{"scatter directly", true, scattering(func(t trial, dst, src []uint64) { t.scatterDirectly(mem(dst), t.parts(src), t.root) }),
		func(p, _ int) cost { return cost{p - 1, p - 1} }},
	{"allgather by doubling", false, gathering(func(t trial, dst, src []uint64) {
		copy(dst[t.rank*t.n:], src)
		t.allgatherByDoubling(t.parts(dst), nobody)
	}), func(p, lg int) cost { return cost{2 * lg, p - 1} }},
	{"allgather by ring", false, gathering(func(t trial, dst, src []uint64) {
		copy(dst[t.rank*t.n:], src)
		t.allgatherByRing(t.parts(dst))
	}), func(p, _ int) cost { return cost{p - 1, p - 1} }},
	{"alltoall by relay", false, transposing((*round).alltoallByRelay), func(p, lg int) cost { return cost{lg, lg * p / 2} }},
	{"alltoall directly", false, transposing((*round).alltoallDirectly), func(p, _ int) cost { return cost{p - 1, p - 1} }},
}

func (a algorithm) try(c *core.Comm, model *colltest.Model, n, root int, mode ch3.Mode) {
	r := begin(c, layout.For[uint64](), nil)
	r.sendMode = mode
	want, got := a.run(trial{&r, model, r.me, n, root})
	succeed(r.err)
	colltest.MustEqual(want, got, "%s of %d, root %d", a.name, n, root)
}

func (a algorithm) roots(size int) []int {
	if a.rooted {
		return colltest.Ranks(size)
	}
	return []int{Everyone}
}

func TestEachAlgorithmMatchesTheModel(t *testing.T) {
	const long = chainPiece/8 + 3
	for _, size := range append(slices.Clone(colltest.Sizes), 2*window+3) {
		t.Run(strconv.Itoa(size), func(t *testing.T) {
			model := colltest.New(size, size*long)
			colltest.Run(t, core.Local{Size: size}, func(c *core.Comm) {
				for _, a := range algorithms {
					for _, root := range a.roots(size) {
						if size > 16 && root%window > 0 {
							continue
						}
						a.try(c, model, 0, root, 0)
						a.try(c, model, 1, root, ch3.Synchronous)
						a.try(c, model, 37, root, 0)
					}
					if size <= 16 {
						a.try(c, model, long, a.roots(size)[len(a.roots(size))/2], ch3.Synchronous)
					}
				}
			})
		})
	}
}

// spent returns the greater of what f sends and what it receives, on this rank.
func spent(c *core.Comm, f func()) (messages, bytes int) {
	flows := func() (sent, received diag.Flow) {
		var t diag.Traffic
		c.Collective().Engine().Inspect(func(in ch3.Inspection) {
			in.Sent(&t)
			received = in.Received()
		})
		return t.Total(), received
	}
	sentBefore, receivedBefore := flows()
	f()
	sent, received := flows()
	return int(max(sent.Messages-sentBefore.Messages, received.Messages-receivedBefore.Messages)),
		int(max(sent.Bytes-sentBefore.Bytes, received.Bytes-receivedBefore.Bytes))
}

func TestAlgorithmsKeepTheirBounds(t *testing.T) {
	for _, size := range []int{256, 100} {
		t.Run(strconv.Itoa(size), func(t *testing.T) {
			lg := bits.Len(uint(size - 1))
			model := colltest.New(size, 2*size)
			colltest.Run(t, core.Local{Size: size}, func(c *core.Comm) {
				for _, a := range algorithms {
					// Data that is cut up must be long enough for every rank to get some.
					n, bound := 2, a.bound(size, lg)
					if bound.blocks < size-1 {
						n = 1 << lg
					}
					messages, bytes := spent(c, func() { a.try(c, model, n, a.roots(size)[len(a.roots(size))/3], 0) })
					assert.LessOrEqual(t, messages, bound.messages, "messages of %s", a.name)
					assert.LessOrEqual(t, bytes, bound.blocks*n*8, "bytes of %s", a.name)
				}
			})
		})
	}
}

// The bounds matter only if Do picks the algorithm that has the right one.
func TestShortDataTakesFewMessagesAndLongDataFewBytes(t *testing.T) {
	const lg = 6
	const size = 1 << lg
	for name, kind := range map[string]struct {
		Kind
		root             int
		dst, src         int // in blocks
		long, longBlocks int
	}{
		"Bcast":         {Bcast, 3, 1, 0, splitBcastBytes, 3},
		"Reduce":        {Reduce, 3, 1, 1, 2 * halvingBytes, 2},
		"Allreduce":     {Reduce, Everyone, 1, 1, 2 * halvingBytes, 2},
		"ReduceScatter": {ReduceScatter, Everyone, 1, size, 1 << 10, size},
		"Scan":          {Scan, Everyone, 1, 1, size * chainPiece, 1},
		"Gather":        {Gather, 3, size, 1, 2 * treeBlock, size},
		"Scatter":       {Scatter, 3, 1, size, 2 * treeBlock, size},
		"Allgather":     {Allgather, Everyone, size, 1, 1 << 10, size},
		"Alltoall":      {Alltoall, Everyone, size, size, 2 * relayBlock, size},
	} {
		t.Run(name, func(t *testing.T) {
			colltest.Run(t, core.Local{Size: size}, func(c *core.Comm) {
				measure := func(block int) (messages, bytes int) {
					call := Call{Kind: kind.Kind, Root: kind.root, Elem: layout.Byte,
						Dst: Parts{Mem: make([]byte, kind.dst*block), Block: block}, Src: Parts{Mem: make([]byte, kind.src*block), Block: block}}
					if kind.Kind == Reduce && kind.root != Everyone && kind.root != c.Collective().Rank() {
						call.Dst.Mem = nil
					}
					run, err := Prepare(c, call, func(_, _ []byte) {})
					succeed(err)
					return spent(c, func() { succeed(run()) })
				}
				messages, _ := measure(8)
				assert.LessOrEqual(t, messages, 2*lg)
				_, bytes := measure(kind.long)
				assert.LessOrEqual(t, bytes, kind.longBlocks*kind.long)
			})
		})
	}
}

func TestDupSharesItsMembersAndSmallCollectivesUseTheGroup(t *testing.T) {
	require.NoError(t, core.Local{Size: 3}.Run(func(world *core.Comm) error {
		// More communicators than there are slots, so each must get a freed one.
		for i := range 100 {
			c, err := Split(world, "Dup", 0, 0)
			succeed(err)
			assert.Same(t, &world.Members()[0], &c.Members()[0])
			messages, _ := spent(c, func() { succeed(Do[byte](c, &Call{Kind: Barrier, Elem: layout.Byte}, nil)) })
			if messages > 0 {
				return fmt.Errorf("a barrier on communicator %d sent messages", i)
			}
			succeed(c.Free())
		}
		return nil
	}))
}
