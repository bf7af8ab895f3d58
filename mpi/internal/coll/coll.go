// Package coll owns the collective algorithms. Their arguments have been
// checked, and their errors give only the cause.
//
// A blocking Call goes to the communicator's shared-memory group, where that is faster.
// Otherwise it takes a tag, and runs an algorithm over messages that is chosen
// by what every rank knows: the length and the size. Each algorithm is a plain
// blocking function of a round (round.go), and is correct even if every send
// waits for its receive. A nonblocking Call runs the same function in a goroutine.
//
// Where ranks share hosts, those algorithms run in two tiers: on each host, and
// among one leader from each (hosts.go).
package coll

import (
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/internal/shmcoll"
)

// A Kind is a collective, whatever form it is called in.
type Kind uint8

// The collectives. Allreduce is Reduce to Everyone.
const (
	Barrier Kind = iota
	Bcast
	Reduce
	ReduceScatter
	Scan
	Exscan
	Gather
	Scatter
	Allgather
	Alltoall
)

// Everyone is the root of a collective that has none.
const Everyone = shmcoll.Everyone

// A Call is one rank's arguments to a collective.
type Call struct {
	Name   string // as the program called it
	Kind   Kind
	Varied bool // the v form
	Root   int
	Elem   *layout.Type

	// What this rank does not use is empty. Bcast has only Dst.
	Dst, Src Parts

	// Gapped, unless it is empty, is Bcast's buffer in the place of Dst.
	Gapped layout.Buffer
}

// Parts is memory that is divided among the ranks, in their order.
type Parts struct {
	Mem     []byte
	Block   int   // the length of each part, as far as Mem reaches, if Offsets is nil
	Offsets []int // where each part starts, and where the last one ends
}

func (p *Parts) offset(i int) int {
	if p.Offsets != nil {
		return p.Offsets[i]
	}
	return min(i*p.Block, len(p.Mem))
}

// span returns the parts from lo up to, but not including, hi.
func (p *Parts) span(lo, hi int) []byte { return p.Mem[p.offset(lo):p.offset(hi)] }

// Part returns one rank's part.
func (p *Parts) Part(i int) []byte { return p.span(i, i+1) }

// Do runs a collective to its end. op is nil unless it is a reduction.
func Do[T any](c *core.Comm, call *Call, op func(dst, src []T)) error {
	if err := c.Err(); err != nil {
		return err
	}
	var b *shmcoll.Group
	if call.suits(c.Group()) {
		b = c.Group()
	}
	r := begin(c, call.Elem, b)
	return run(&r, call, op)
}

// suits reports whether a shared-memory group, which may be nil, is the faster way. Every rank gets the same answer.
func (call *Call) suits(b *shmcoll.Group) bool {
	switch call.Kind {
	case Barrier:
		return b != nil
	case Bcast:
		return b.Bcasts(len(call.Dst.Mem) + call.Gapped.Size())
	case Reduce:
		return b.Reduces(len(call.Src.Mem), call.Elem.Size())
	case Allgather:
		return !call.Varied && b.Allgathers(len(call.Src.Mem))
	case Alltoall:
		return !call.Varied && b.Alltoalls(call.Src.Block)
	}
	return false
}

// Prepare gives a collective its place in the communicator's order, and returns
// the function that runs it, on any goroutine. That uses only messages, because
// a shared-memory group serves one collective at a time.
func Prepare[T any](c *core.Comm, call Call, op func(dst, src []T)) (func() error, error) {
	if err := c.Err(); err != nil {
		return nil, err
	}
	r := begin(c, call.Elem, nil)
	return func() error { return run(&r, &call, op) }, nil
}

func run[T any](r *round, call *Call, op func(dst, src []T)) error {
	if r.checked {
		if err := verify(*r, call); err != nil {
			return err
		}
	}
	b, dst, src := r.group, call.Dst.Mem, call.Src.Mem
	switch call.Kind {
	case Barrier:
		if b != nil {
			return b.Barrier()
		}
		if r.hosts != nil {
			return r.barrierByHosts()
		}
		r.barrier()
	case Bcast:
		if call.Gapped.Size() > 0 {
			return r.bcastGapped(&call.Gapped, call.Root)
		}
		return r.bcast(dst, call.Root)
	case Reduce:
		if b != nil {
			return shmcoll.Reduce(b, layout.Elements[T](dst), layout.Elements[T](src), op, r.elem, call.Root)
		}
		if r.adjacentHosts() {
			return reduceByHosts(r, dst, src, op, call.Root)
		}
		reduce(r, dst, src, op, call.Root)
	case ReduceScatter:
		if r.adjacentHosts() {
			return reduceScatterByHosts(r, dst, src, op)
		}
		reduceScatter(r, dst, src, op)
	case Scan, Exscan:
		scan(r, dst, src, op, call.Kind == Exscan)
	case Gather:
		r.gather(call)
	case Scatter:
		r.scatter(call)
	case Allgather:
		if b != nil {
			return b.Allgather(dst, src, r.elem)
		}
		if r.hosts != nil {
			return r.allgatherByHosts(&call.Dst, src)
		}
		r.allgather(&call.Dst, src)
	case Alltoall:
		if b != nil {
			return b.Alltoall(dst, src, r.elem)
		}
		r.alltoall(&call.Dst, &call.Src)
	}
	return r.err
}
