// Package coll owns the collectives. Their arguments have been checked, and the
// errors of the blocking ones give only the cause.
//
// Each algorithm is a plain function that writes down one rank's steps: sends,
// receives, copies and combinations (round.go). It is chosen by what every rank
// knows, the length and the size, and is correct even if every send waits for its
// receive. Whoever polls then takes the steps (run.go), so the blocking and the
// nonblocking call are the same.
//
// On one host, where that is faster, the whole collective is one step, in package
// shmcoll. Where ranks share several hosts the algorithms run in two tiers: on each
// host, and among one leader from each (hosts.go).
package coll

import (
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// checks reports whether x must start with verify.
func (x *Run) checks() bool { return x.comm.World().Place().Settings.Check }

// plan writes down the steps of x's call. An Exchange has begun that itself.
func (x *Run) plan() {
	if x.checks() && x.Kind != spec.Exchange {
		x.verify()
	}
	x.sharing = x.shared.Choose(x.comm.Group(), &x.Call)
	least, leftOut := x.shared.LeftOut()
	switch dst := x.Dst.Mem; {
	case !x.sharing:
		x.planMessages()
	case leftOut:
		r := x.round()
		x.add(doShared)
		r.moveDirectly(x.Kind, &x.Dst, &x.Src, x.Root, least)
	case x.Kind == spec.ReduceScatter && x.Varied && layout.Overlap(dst, x.Src.Mem):
		// The result would overwrite parts that have yet to be written to the slot.
		r := x.round()
		x.Dst.Mem = x.borrow(len(dst))
		x.add(doShared)
		r.copy(dst, x.Dst.Mem)
	case len(x.steps) > 0:
		x.add(doShared)
	}
}

func (x *Run) planMessages() {
	r, dst, src := x.round(), x.Dst.Mem, x.Src.Mem
	switch x.Kind {
	case spec.Barrier, spec.Exchange:
		r.barrier()
	case spec.Bcast:
		r.bcastBuffer(x.Dst.Buffer(0), x.Root)
	case spec.Reduce, spec.Allreduce:
		r.reduce(dst, src, x.Root)
	case spec.ReduceScatter:
		r.reduceScatter(dst, &x.Src)
	case spec.Scan, spec.Exscan:
		r.scan(&x.Call)
	case spec.Allgather:
		r.allgather(&x.Dst, &x.Src)
	case spec.Gather, spec.Scatter, spec.Alltoall:
		r.move(&x.Call)
	}
}

// move chooses for Gather, Scatter and Alltoall.
func (r *round) move(c *spec.Call) {
	switch {
	case c.Varied: // no rank in between would know the lengths
		r.moveDirectly(c.Kind, &c.Dst, &c.Src, c.Root, 0)
	case c.Kind == spec.Gather:
		r.gather(&c.Dst, &c.Src, c.Root)
	case c.Kind == spec.Scatter:
		r.scatter(&c.Dst, &c.Src, c.Root)
	default:
		r.alltoall(&c.Dst, &c.Src)
	}
}
