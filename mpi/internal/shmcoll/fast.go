package shmcoll

import (
	"context"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/spec"
	"github.com/nempi/nempi/mpi/internal/task"
	"github.com/nempi/nempi/progress"
)

// The fast path takes the one step of a short blocking collective with no Run, which
// saves a quarter to a half of its time. It publishes what a Run would, so members may differ in
// their path. It leaves errors and long waits to a Run, which goes on from where it has stopped.

// Short is a blocking collective on slices, other than a v form or a ReduceScatter.
// Its arguments need not have been checked, and Bcast's buffer is both Dst and Src.
type Short struct {
	Kind     spec.Kind
	Root     int // as the program gave it, if the Kind has one
	Block    int // the length of a part
	Dst, Src []byte
	Elem     *layout.Type
	Op       spec.Op
}

// An Outcome is how far the fast path has got.
type Outcome uint8

const (
	// Untouched means that it has done nothing.
	Untouched Outcome = iota
	// Published means that this member's data is out. The engine's lock is held, for the caller to Resume a Run.
	Published
	// Finished means that the collective has succeeded.
	Finished
)

// fits reports whether the arguments are good, and a Run would take one step.
func (g *Group) fits(s *Short) bool {
	n, size, isRoot := s.Block, len(g.members), s.Root == g.rank
	// An element that holds pointers has no size.
	if n > narrowBytes || size > flatMembers || s.Elem.Size() == 0 || s.Kind.Rooted() && uint(s.Root) >= uint(size) {
		return false
	}
	// holds reports whether all has count parts, and lies outside one or has it at the given place.
	holds := func(all []byte, count int, one []byte, place int) bool {
		return len(all) == count*n && (!layout.Overlap(all, one) || &all[place*n] == &one[0])
	}
	switch s.Kind {
	case spec.Reduce, spec.Allreduce, spec.Scan, spec.Exscan:
		return s.Op != nil && n*size <= wholeBytes && (s.Kind == spec.Reduce && !isRoot || holds(s.Dst, 1, s.Src, 0))
	case spec.Gather, spec.Allgather:
		return s.Kind == spec.Gather && !isRoot || holds(s.Dst, size, s.Src, g.rank)
	case spec.Scatter:
		return n <= g.share && (!isRoot || holds(s.Src, size, s.Dst, g.rank))
	case spec.Alltoall:
		return n <= g.share && len(s.Src) == size*n && len(s.Dst) == size*n && !layout.Overlap(s.Dst, s.Src)
	}
	return true
}

// TryShort runs s, as the next collective of the group's order. ctx may be nil.
func (g *Group) TryShort(ctx context.Context, s *Short, order *task.Order) Outcome {
	if !g.fits(s) || ctx != nil && ctx.Err() != nil || !g.tasks.LockIfPlain(order) {
		return Untouched
	}
	readers, sources := g.sides(s.Kind, s.Root)
	n, bytes, stride, written := s.Block, s.Block, 0, 0 // bytes is the length of each area
	if s.Kind == spec.Scatter || s.Kind == spec.Alltoall {
		stride = strideFor(n)
		bytes = stride * (len(g.members) - 1)
	}
	if readers.count > 0 {
		written = bytes
	}
	var f *flag
	var area []byte
	if !g.closed && !g.held && g.queue.Empty() {
		f, area = g.reserve(written)
	}
	if f == nil {
		g.tasks.Unlock()
		return Untouched
	}
	serial := order.Next()
	what, sig := mix(identity(s.Kind, s.Root), n)+g.salt(serial), uint64(s.Elem.Sig())
	if stride == 0 || written == 0 {
		hw.Copy(area, s.Src[:written])
	} else {
		for reader := range g.members {
			if reader != g.rank {
				hw.Copy(area[partIndex(g.rank, reader)*stride:], s.Src[reader*n:][:n])
			}
		}
	}
	g.publish(f, what, sig, written, 0, &readers)

	g.held = true
	if !g.hearAtOnce(&readers, &sources, what, sig) {
		g.heldWhat, g.heldSerial = what, serial
		return Published
	}
	if s.Op != nil && sources.count > 0 && n > 0 {
		g.combineShort(s, &sources)
		return Finished
	}
	if n > 0 && s.Op == nil {
		g.takeShort(s, &sources, bytes, stride)
	}
	g.letGo()
	g.tasks.Unlock()
	return Finished
}

// takeShort puts each source's part, and this member's own, in its place.
func (g *Group) takeShort(s *Short, sources *ranks, bytes, stride int) {
	n, spacing := s.Block, s.Block
	if s.Kind == spec.Bcast || s.Kind == spec.Scatter {
		spacing = 0
	}
	for i := sources.first; i < sources.first+sources.count; i++ {
		if i != g.rank {
			hw.Copy(s.Dst[i*spacing:], g.area(i, bytes)[partIndex(i, g.rank)*stride:][:n])
		}
	}
	switch {
	case s.Kind < spec.Gather || s.Root != spec.Everyone && s.Root != g.rank:
	case stride == 0:
		copy(s.Dst[g.rank*spacing:], s.Src)
	default:
		copy(s.Dst[g.rank*spacing:], s.Src[g.rank*n:][:n])
	}
}

// hearAtOnce reports whether the sources, which are consecutive, publish the same collective within moments.
func (g *Group) hearAtOnce(readers, sources *ranks, what, sig uint64) bool {
	var pace progress.Pace
	others := 0
	for i := sources.first; i < sources.first+sources.count; i++ {
		if i == g.rank {
			continue
		}
		f := g.flag(&g.members[i], g.step)
		for f.step.Load() < g.step { // pairs with the Store in raise
			if !g.tasks.Spin(&pace, func() bool { return g.runningElsewhere(*readers, *sources) }) {
				return false
			}
		}
		if f.what != what+g.step*perStep || f.sig != sig {
			return false
		}
		others++
	}
	if others == len(g.members)-1 {
		g.released = g.step - 1
	}
	return true
}

// combineShort calls the Op without the lock, which it leaves free.
func (g *Group) combineShort(s *Short, sources *ranks) {
	g.tasks.Unlock()
	defer func() {
		g.tasks.Lock()
		g.letGo()
		g.tasks.Unlock()
	}()
	n := len(s.Src)
	switch {
	case len(g.members) > 2 || sources.count < 2:
		t := tree{group: g, sources: *sources, op: s.Op, own: s.Src, bytes: n, scans: s.Kind == spec.Scan || s.Kind == spec.Exscan}
		t.combine(s.Dst)
	case g.rank == 0:
		copy(s.Dst, s.Src)
		s.Op.Apply(s.Dst, g.area(1, n))
	default:
		own := s.Src
		if &own[0] == &s.Dst[0] {
			own = memory(&g.spare, n)
			copy(own, s.Src)
		}
		copy(s.Dst, g.area(0, n))
		s.Op.Apply(s.Dst, own)
	}
}

// Resume has x, which Choose has prepared, go on where the fast path has Published. It takes the place of Begin.
func (x *Run) Resume(t *task.Task) {
	x.task, x.index, x.phase, *x.step = t, 0, phaseListening, step{}
	x.queued, x.nonblocking, x.holds = true, false, true
	x.what, t.Serial = x.group.heldWhat, x.group.heldSerial
	x.algorithm.plan(x)
	if x.call.Kind >= spec.Gather {
		x.copyOwn()
	}
}
