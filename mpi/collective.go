package mpi

import (
	"math/bits"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/coll"
	"github.com/nempi/nempi/mpi/internal/shmcoll"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// A collective is one call whose arguments are being checked. A function such as
// newGather builds it, for both the blocking and the nonblocking form, and the caller
// ends with do or start. The first error is kept, and later checks then do nothing.
type collective struct {
	*coll.Run
	comm *Comm
	err  error
}

// beginSlices starts a call on slices of T, with no root.
func beginSlices[T any](c *Comm, name string, kind spec.Kind, dst, src []T) collective {
	elem := layout.Elem[T]()
	x := begin(c, name, kind, elem)
	if x.err == nil {
		x.Dst.Set(layout.Bytes(dst))
		x.Src.Set(layout.Bytes(src))
	}
	return x
}

func begin(c *Comm, name string, kind spec.Kind, elem *layout.Type) collective {
	return collective{Run: coll.New(c.core(), name, kind, elem), comm: c, err: c.refuses(elem)}
}

// refuses returns why c can run no collective on slices of elem, or nil.
func (c *Comm) refuses(elem *layout.Type) error {
	if !c.exists() {
		return errNoComm
	}
	return elem.Err()
}

func (x *collective) refuse(format string, args ...any) {
	if x.err == nil {
		x.err = errs.New(ErrArg, format, args...)
	}
}

// rooted sets the root, and reports whether it is this rank.
func (x *collective) rooted(root int) bool {
	x.Root = root
	if uint(root) >= uint(x.comm.Size()) {
		x.refuse("root %d is not in this communicator, whose ranks are 0 to %d", root, x.comm.Size()-1)
	}
	return x.err == nil && root == x.comm.Rank()
}

// divide cuts a buffer of length elements into a block of each elements for every rank.
func (x *collective) divide(p *spec.Parts, name string, length, each int) {
	if x.err != nil {
		return
	}
	if size := x.comm.Size(); !isProduct(length, size, each) {
		x.refuse("%s has %d elements, and needs %d for each of %d ranks", name, length, each, size)
	}
	p.Block = each * x.Elem().Size()
}

// isProduct reports whether n is a times b, of which none is negative.
func isProduct(n, a, b int) bool {
	high, low := bits.Mul64(uint64(a), uint64(b))
	return high == 0 && low == uint64(n)
}

// divideBy cuts a buffer of length elements into parts of the given counts.
func (x *collective) divideBy(p *spec.Parts, name string, length int, countsName string, counts []int) {
	if len(counts) != x.comm.Size() {
		x.refuse("%s has %d entries, and there are %d ranks", countsName, len(counts), x.comm.Size())
	}
	if x.err != nil {
		return
	}
	p.Offsets = append(p.Offsets[:0], 0)
	sum := 0
	for rank, count := range counts {
		switch {
		case count < 0:
			x.refuse("%s[%d] is %d, and may not be negative", countsName, rank, count)
		case count > length-sum:
			x.refuse("%s[%d] is %d after a sum of %d, and %s has only %d elements", countsName, rank, count, sum, name, length)
		}
		sum += count
		p.Offsets = append(p.Offsets, sum*x.Elem().Size())
	}
	if sum != length {
		x.refuse("%s add up to %d, and %s has %d elements", countsName, sum, name, length)
	}
}

// checkOwnCount checks that a buffer is as long as this rank's entry of counts.
func (x *collective) checkOwnCount(name string, length int, counts []int) {
	if me := x.comm.Rank(); x.err == nil && length != counts[me] {
		x.refuse("%s has %d elements, and this rank's count is %d", name, length, counts[me])
	}
}

// checkApartOrOwn checks that part lies outside whole, or is this rank's part of it.
func (x *collective) checkApartOrOwn(part []byte, whole *spec.Parts) {
	if x.err == nil && layout.Overlap(part, whole.Mem) && &part[0] != &whole.Part(x.comm.Rank())[0] {
		x.refuse("dst and src overlap, and the shorter is not this rank's own part of the longer")
	}
}

// sameOrApart reports whether two buffers start together or do not overlap.
func sameOrApart(a, b []byte) bool { return !layout.Overlap(a, b) || &a[0] == &b[0] }

// do runs the call to its end.
func (x collective) do() error {
	if x.err != nil {
		return x.drop()
	}
	name := x.Name
	return x.comm.explain(name, x.Do())
}

func (x collective) start() Request {
	if x.err != nil {
		return failed(x.drop())
	}
	return Request(x.Start())
}

// drop ends a call that is not to run, and returns the error in its arguments.
func (x collective) drop() error {
	err := x.comm.explain(x.Name, x.err)
	x.Drop()
	return err
}

// tryFastPath tries a blocking call, whose parts have n elements, in one step through
// shared memory. It reports whether that has ended the call; if not, nothing has been
// done.
func tryFastPath[T any](c *Comm, name string, kind spec.Kind, dst, src []T, n int, op Op[T], root int) (bool, error) {
	comm := c.core()
	if !comm.Exists() || comm.Group() == nil {
		return false, nil
	}
	var s shmcoll.Short
	s.Kind, s.Root, s.Dst, s.Src, s.Elem = kind, root, layout.Bytes(dst), layout.Bytes(src), layout.Elem[T]()
	s.Block = n * s.Elem.Size()
	if op != nil {
		s.Op = spec.OpOn[T](op)
	}
	outcome := comm.Group().TryShort(comm.Context(), &s, comm.Order())
	if outcome == shmcoll.Published {
		return true, c.explain(name, coll.Resume(comm, name, &s))
	}
	return outcome == shmcoll.Finished, nil
}
