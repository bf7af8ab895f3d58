// Package spec describes one rank's call of a collective, in bytes. Package mpi
// fills it in and checks it; packages coll and shmcoll carry it out.
package spec

import (
	"reflect"
	"strings"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/kernel"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/task"
)

// A Kind is a collective, whatever form it is called in.
type Kind uint8

// The collectives.
const (
	Barrier Kind = iota
	Bcast
	Reduce
	Allreduce
	ReduceScatter
	Scan
	Exscan
	Gather
	Scatter
	Allgather
	Alltoall
	Exchange // or any other whose messages depend on its data
	Check    // the comparison that -check puts before each of the others
)

var kindNames = [...]string{"Barrier", "Bcast", "Reduce", "Allreduce", "ReduceScatter", "Scan", "Exscan", "Gather", "Scatter", "Allgather", "Alltoall"}

// String names the calls of that kind, as in "Ibarrier or Barrier".
func (k Kind) String() string {
	switch {
	case k == Exchange:
		return "Exchange"
	case int(k) < len(kindNames):
		name := kindNames[k]
		return "I" + strings.ToLower(name[:1]) + name[1:] + " or " + name
	}
	return "collective"
}

// Rooted reports whether the calls of that kind take a root.
func (k Kind) Rooted() bool { return k == Bcast || k == Reduce || k == Gather || k == Scatter }

// The tag of a collective's messages keeps them from matching any other's.
//
//	bit 0      SecondTag
//	bits 1-4   the Kind
//	bits 5-30  how many collectives the communicator has begun; see task.Tag
const (
	// SecondTag sets a collective's second algorithm apart from its first, should the ranks disagree on the length.
	SecondTag = 1

	kindShift, kinds = 1, 16
)

// Tag returns that of a communicator's collective with the given serial number.
func (k Kind) Tag(serial uint64) int { return task.Tag(serial, int(k)<<kindShift) }

// KindOf is the reverse of Tag.
func KindOf(tag int) Kind { return Kind(tag >> kindShift % kinds) }

// Everyone is the root of a collective that has none.
const Everyone = -1

// An Op is a reduction's operation, on the bytes of whole elements.
type Op interface{ Apply(dst, src []byte) }

// A Summer is an Op that, if it is the predefined Sum, may do some of a combination without first copying a to dst.
type Summer interface {
	// SumInto returns how many of the first bytes it has done. dst is a, or apart from both.
	SumInto(dst, a, b []byte) (done int)
}

// OpOn is a function on slices of T as an Op and a Summer.
type OpOn[T any] func(dst, src []T)

// Apply implements Op.
func (op OpOn[T]) Apply(dst, src []byte) { op(layout.Elements[T](dst), layout.Elements[T](src)) }

// SumInto implements Summer.
func (OpOn[T]) SumInto(dst, a, b []byte) int {
	return kernel.SumInto(reflect.TypeFor[T]().Kind(), dst, a, b)
}

// A Call is one rank's arguments to a collective.
type Call struct {
	Name   string // as the program called it
	Kind   Kind
	Varied bool // the v form, or a view for each rank
	Root   int

	// What this rank does not use is empty. Bcast has only Dst.
	Dst, Src Parts

	Op Op // nil unless it is a reduction
	// Predefined is the name of an Op of package mpi. Any other may block, or call the library.
	Predefined string
}

// Elem returns the element of a call on slices.
func (c *Call) Elem() *layout.Type { return c.Dst.Elem }

// GetsResult reports whether a rank gets the result of a reduction.
func (c *Call) GetsResult(rank int) bool { return c.Root == Everyone || c.Root == rank }

// chainBytes for each rank is the length from which a scan has a piece for every rank of a chain.
const chainBytes = 16 << 10

// ChainPiece is what a rank of a scan's chain passes on at a time: one eager message.
func (c *Call) ChainPiece() int {
	size := c.Elem().Size()
	return max(chainBytes/size, 1) * size
}

// ScansByChain reports whether a scan on size ranks combines strictly from the
// left, and not by doubling. Its bits depend on that, so the rule cannot change.
func (c *Call) ScansByChain(size int) bool {
	return len(c.Src.Mem) >= size*max(chainBytes, c.Elem().Size())
}

// Match returns an error unless n bytes of another rank's, with those kinds, may land in items.
func Match(rank int, sig layout.Sig, item *layout.Type, n int) error {
	if item.Accepts(sig, n) {
		return nil
	}
	return errs.New(errs.TypeMismatch, "rank %d passed %v, and this rank %s", rank, sig, item.Name())
}
