package mpi

import (
	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/coll"
	"github.com/nempi/nempi/mpi/internal/shmcoll"
)

// A collective is a call as the program made it. Its blocking and nonblocking
// forms share one function that builds it and checks its arguments. The first
// error sticks, and from then on the methods do nothing.
type collective struct {
	coll.Call
	comm *Comm
	err  error
}

// newCollective starts a call on slices of T, with no root.
func newCollective[T any](c *Comm, name string, kind coll.Kind, dst, src []T) collective {
	x := collective{Call: coll.Call{Name: name, Kind: kind, Root: coll.Everyone, Elem: layout.For[T]()}, comm: c}
	switch {
	case !c.exists():
		x.err = errNoComm
	case x.Elem == nil:
		x.err = layout.PointerError[T]()
	default:
		x.Dst.Mem, x.Src.Mem = layout.Bytes(dst), layout.Bytes(src)
	}
	return x
}

func (x *collective) refuse(format string, args ...any) {
	if x.err == nil {
		x.err = errs.New(ErrArg, format, args...)
	}
}

// rooted sets the root, and reports whether it is this rank.
func (x *collective) rooted(root int) bool {
	if x.Root = root; uint(root) >= uint(x.comm.Size()) {
		x.refuse("root %d is not in this communicator, whose ranks are 0 to %d", root, x.comm.Size()-1)
	}
	return x.err == nil && root == x.comm.Rank()
}

// divide cuts a buffer of length elements into a block of each elements for every rank.
func (x *collective) divide(p *coll.Parts, name string, length, each int) {
	if x.err != nil {
		return
	}
	if size := x.comm.Size(); length%size != 0 || length/size != each {
		x.refuse("%s has %d elements, and needs %d for each of %d ranks", name, length, each, size)
	}
	p.Block = each * x.Elem.Size()
}

// divideBy cuts a buffer of length elements into parts of the given counts.
func (x *collective) divideBy(p *coll.Parts, name string, length int, countsName string, counts []int) {
	if len(counts) != x.comm.Size() {
		x.refuse("%s has %d entries, and there are %d ranks", countsName, len(counts), x.comm.Size())
	}
	if x.err != nil {
		return
	}
	p.Offsets = make([]int, len(counts)+1)
	sum := 0
	for rank, count := range counts {
		switch {
		case count < 0:
			x.refuse("%s[%d] is %d, and may not be negative", countsName, rank, count)
		case count > length-sum:
			x.refuse("%s[%d] is %d after a sum of %d, and %s has only %d elements", countsName, rank, count, sum, name, length)
		}
		sum += count
		p.Offsets[rank+1] = sum * x.Elem.Size()
	}
	if sum != length {
		x.refuse("%s add up to %d, and %s has %d elements", countsName, sum, name, length)
	}
}

// counted checks that a buffer is as long as this rank's entry of counts.
func (x *collective) counted(name string, length int, counts []int) {
	if me := x.comm.Rank(); x.err == nil && length != counts[me] {
		x.refuse("%s has %d elements, and this rank's count is %d", name, length, counts[me])
	}
}

// apartOrOwn checks that part lies outside whole, or is this rank's part of it.
func (x *collective) apartOrOwn(part []byte, whole *coll.Parts) {
	if x.err == nil && layout.Overlap(part, whole.Mem) && &part[0] != &whole.Part(x.comm.Rank())[0] {
		x.refuse("dst and src overlap, and the shorter is not this rank's own part of the longer")
	}
}

// sameOrApart reports whether two buffers start together or do not overlap.
func sameOrApart(a, b []byte) bool { return !layout.Overlap(a, b) || &a[0] == &b[0] }

// doWith runs a reduction to its end.
func doWith[T any](x *collective, op Op[T]) error {
	if x.err == nil {
		x.err = coll.Do(x.comm.core(), &x.Call, op)
	}
	return x.comm.explain(x.Name, x.err)
}

// startWith begins a reduction.
func startWith[T any](x *collective, op Op[T]) Request {
	c, name := x.comm, x.Name
	if x.err != nil {
		return Request(ch3.Failed(c.explain(name, x.err)))
	}
	run, err := coll.Prepare(c.core(), x.Call, op)
	if err != nil {
		return Request(ch3.Failed(c.explain(name, err)))
	}
	return Request(c.channel().Engine().Go(func() error { return c.explain(name, run()) }))
}

// do is doWith for a call that has no Op. Inlined into another package, its
// generic call would move x to the heap.
//
//go:noinline
func (x collective) do() error { return doWith[byte](&x, nil) }

func (x collective) start() Request { return startWith[byte](&x, nil) }

// fastPath returns the shared-memory group, if a call with good arguments may go straight to it.
func (c *Comm) fastPath() *shmcoll.Group {
	if c == nil {
		return nil
	}
	return c.core().FastPath()
}
