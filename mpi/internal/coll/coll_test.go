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
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/internal/spec"
)

const eager = ch3.EagerLimit

var mem = layout.Bytes[uint64]

// succeed ends the job on an error, as the other ranks might wait for ever.
func succeed(err error) {
	if err != nil {
		panic(err)
	}
}

// wordOp is an Op of the model's.
type wordOp func(dst, src []uint64)

func (op wordOp) Apply(dst, src []byte) {
	op(layout.Elements[uint64](dst), layout.Elements[uint64](src))
}

// A trial is one rank's part in running an algorithm on blocks of n elements. Its results are there once the steps have been taken.
type trial struct {
	*round
	*colltest.Model
	rank, n, root int
}

func (t trial) parts(s []uint64) *spec.Parts {
	return &spec.Parts{Mem: mem(s), Elem: t.elem, Block: 8 * t.n}
}

func (t trial) block(int) int { return 8 * t.n }

// atRoot returns s at the root, or everywhere if there is none.
func (t trial) atRoot(s []uint64) []uint64 {
	if t.root == t.rank || t.root == spec.Everyone {
		return s
	}
	return nil
}

func bcasting(algorithm func(*round, []byte)) func(trial) (want, got []uint64) {
	return func(t trial) (want, got []uint64) {
		got = t.Input(t.rank, t.n)
		algorithm(new(t.countFrom(t.root)), mem(got))
		return t.Input(t.root, t.n), got
	}
}

func reducing(algorithm func(*reduction, []byte)) func(trial) (want, got []uint64) {
	return func(t trial) (want, got []uint64) {
		got = t.atRoot(make([]uint64, t.n))
		x := newReduction(t.round, mem(got), mem(t.Input(t.rank, t.n)), t.root)
		algorithm(&x, mem(got))
		return t.atRoot(t.Reduced(t.n)), got
	}
}

func byDoubling(r *round, c *spec.Call) {
	r.scanByDoubling(c.Dst.Mem, c.Src.Mem, c.Kind == spec.Exscan)
}
func byChain(r *round, c *spec.Call) { r.scanByChain(c, r.borrow(2*c.ChainPiece()), 0) }

func scanning(algorithm func(*round, *spec.Call), kind spec.Kind) func(trial) (want, got []uint64) {
	return func(t trial) (want, got []uint64) {
		got = t.Input(t.rank, t.n)
		t.run.Kind, t.run.Op, t.run.Dst.Mem, t.run.Src.Mem = kind, wordOp(colltest.Compose), mem(got), mem(got)
		algorithm(t.round, &t.run.Call)
		if kind == spec.Exscan && t.rank > 0 {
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

func transposing(algorithm func(*round, *spec.Parts, *spec.Parts)) func(trial) (want, got []uint64) {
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
	{"reduce by tree", true, reducing((*reduction).reduceWhole), func(_, lg int) cost { return cost{lg, lg} }},
	{"reduce by halving", true, reducing((*reduction).reduceByHalving), func(p, lg int) cost { return cost{2 * lg, 2 + folded(p)} }},
	{"allreduce by doubling", false, reducing((*reduction).reduceWhole), func(_, lg int) cost { return cost{lg, lg} }},
	{"allreduce by halving", false, reducing((*reduction).reduceByHalving), func(p, lg int) cost { return cost{2 * lg, 2 + folded(p)} }},
	// A fold takes in p blocks, and makes a piece of the halving up to two.
	{"reduce and scatter", false, func(t trial) (want, got []uint64) {
		got = make([]uint64, t.n)
		t.reduceScatter(mem(got), t.parts(t.Input(t.rank, t.size*t.n)))
		return t.Reduced(t.size * t.n)[t.rank*t.n:][:t.n], got
	}, func(p, lg int) cost { return cost{lg + 1, p + folded(p)*2*p} }},
	{"scan by doubling", false, scanning(byDoubling, spec.Scan), func(_, lg int) cost { return cost{lg, lg} }},
	{"exscan by doubling", false, scanning(byDoubling, spec.Exscan), func(_, lg int) cost { return cost{lg + 1, lg + 1} }},
	{"scan by chain", false, scanning(byChain, spec.Scan), func(int, int) cost { return cost{1, 1} }},
	{"exscan by chain", false, scanning(byChain, spec.Exscan), func(int, int) cost { return cost{1, 1} }},
	{"gather by tree", true, gathering(func(t trial, dst, src []uint64) { t.gatherByTree(mem(dst), mem(src), t.root, t.block) }),
		func(p, lg int) cost { return cost{lg, p - 1} }},
	{"gather directly", true, gathering(func(t trial, dst, src []uint64) { t.moveDirectly(spec.Gather, t.parts(dst), t.parts(src), t.root, 0) }),
		func(p, _ int) cost { return cost{p - 1, p - 1} }},
	{"scatter by tree", true, scattering(func(t trial, dst, src []uint64) { t.scatterByTree(mem(dst), mem(src), t.root, t.block) }),
		func(p, lg int) cost { return cost{lg, p - 1} }},
	{"scatter directly", true, scattering(func(t trial, dst, src []uint64) { t.moveDirectly(spec.Scatter, t.parts(dst), t.parts(src), t.root, 0) }),
		func(p, _ int) cost { return cost{p - 1, p - 1} }},
	{"allgather by doubling", false, gathering(func(t trial, dst, src []uint64) {
		copy(dst[t.rank*t.n:], src)
		t.allgatherByDoubling(t.parts(dst), nobody)
	}), func(p, lg int) cost { return cost{2 * lg, p - 1} }},
	{"allgather by ring", false, gathering(func(t trial, dst, src []uint64) {
		t.allgatherByRing(t.parts(dst), mem(src))
	}), func(p, _ int) cost { return cost{p - 1, p - 1} }},
	{"alltoall by relay", false, transposing((*round).alltoallByRelay), func(p, lg int) cost { return cost{lg, lg * p / 2} }},
	{"alltoall directly", false, transposing(func(r *round, dst, src *spec.Parts) {
		r.moveDirectly(spec.Alltoall, dst, src, spec.Everyone, 0)
	}), func(p, _ int) cost { return cost{p - 1, p - 1} }},
}

func (a algorithm) try(c *core.Comm, model *colltest.Model, n, root int, mode p2p.Mode) {
	x := New(c, a.name, spec.Barrier, layout.For[uint64]())
	x.sendMode, x.Op = mode, wordOp(colltest.Mix)
	if n%2 == 1 { // so that the poller runs it
		x.Predefined = "Mix"
	}
	r := x.round()
	want, got := a.run(trial{&r, model, r.me, n, root})
	succeed(x.do())
	colltest.MustEqual(want, got, "%s of %d, root %d", a.name, n, root)
}

func (a algorithm) roots(size int) []int {
	if a.rooted {
		return colltest.Ranks(size)
	}
	return []int{spec.Everyone}
}

func TestEachAlgorithmMatchesTheModel(t *testing.T) {
	const long = eager/8 + 3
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
						a.try(c, model, 1, root, p2p.Synchronous)
						a.try(c, model, 37, root, 0)
					}
					if size <= 16 {
						a.try(c, model, long, a.roots(size)[len(a.roots(size))/2], p2p.Synchronous)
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
		c.Collective().Engine().Locked(func(in ch3.Held) {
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

// onBytes returns a call whose dst and src have the given lengths, where this rank uses them.
func onBytes(c *core.Comm, kind spec.Kind, root, dst, src, block int) *Run {
	x := New(c, kind.String(), kind, layout.Byte)
	if root != spec.Everyone && root != c.Collective().Rank() {
		switch kind {
		case spec.Reduce, spec.Gather:
			dst = 0
		case spec.Scatter:
			src = 0
		}
	}
	x.Root, x.Op = root, wordOp(func(_, _ []uint64) {})
	x.Dst.Mem, x.Dst.Block, x.Src.Mem, x.Src.Block = make([]byte, dst), block, make([]byte, src), block
	return x
}

// The bounds matter only if Do picks the algorithm that has the right one.
func TestShortDataTakesFewMessagesAndLongDataFewBytes(t *testing.T) {
	const lg = 6
	const size = 1 << lg
	for name, kind := range map[string]struct {
		spec.Kind
		root             int
		dst, src         int // in blocks
		long, longBlocks int
	}{
		"Bcast":         {spec.Bcast, 3, 1, 0, splitBcastBytes, 3},
		"Reduce":        {spec.Reduce, 3, 1, 1, 2 * halvingBytes, 2},
		"Allreduce":     {spec.Allreduce, spec.Everyone, 1, 1, 2 * halvingBytes, 2},
		"ReduceScatter": {spec.ReduceScatter, spec.Everyone, 1, size, 1 << 10, size},
		"Scan":          {spec.Scan, spec.Everyone, 1, 1, size * eager, 1},
		"Gather":        {spec.Gather, 3, size, 1, 2 * treeBlock, size},
		"Scatter":       {spec.Scatter, 3, 1, size, 2 * treeBlock, size},
		"Allgather":     {spec.Allgather, spec.Everyone, size, 1, 1 << 10, size},
		"Alltoall":      {spec.Alltoall, spec.Everyone, size, size, 2 * relayBlock, size},
	} {
		t.Run(name, func(t *testing.T) {
			colltest.Run(t, core.Local{Size: size}, func(c *core.Comm) {
				measure := func(block int) (messages, bytes int) {
					x := onBytes(c, kind.Kind, kind.root, kind.dst*block, kind.src*block, block)
					x.planMessages()
					return spent(c, func() { succeed(x.do()) })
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
			messages, _ := spent(c, func() { succeed(New(c, "Barrier", spec.Barrier, layout.Byte).Do()) })
			if messages > 0 {
				return fmt.Errorf("a barrier on communicator %d sent messages", i)
			}
			succeed(c.Free())
		}
		return nil
	}))
}
