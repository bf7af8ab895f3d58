package coll

import (
	"errors"
	"slices"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// The collectives in this file are for the library's own use, inside the named call.

// AllgatherValue returns every rank's v, in rank order. T holds no pointers.
func AllgatherValue[T any](c *core.Comm, name string, v T) ([]T, error) {
	x, values := allgathering(c, name, v)
	return values, x.Do()
}

func allgathering[T any](c *core.Comm, name string, v T) (*Run, []T) {
	me, elem, values := c.Collective().Rank(), layout.Elem[T](), make([]T, len(c.Members()))
	values[me] = v
	x := New(c, name, spec.Allgather, elem)
	x.Dst.Mem, x.Dst.Block = layout.Bytes(values), elem.Size()
	x.Src.Set(x.Dst.Part(me))
	return x, values
}

// An intOp combines one int.
type intOp func(a, b int) int

func (op intOp) Apply(dst, src []byte) {
	sum := layout.Elements[int](dst)
	sum[0] = op(sum[0], layout.Elements[int](src)[0])
}

func allreduce(c *core.Comm, name string, v int, opName string, op intOp) (int, error) {
	elem := layout.Elem[int]()
	held := scratch.Get(elem.Size())
	defer held.Put()
	value, x := layout.Elements[int](held.Bytes), New(c, name, spec.Allreduce, elem)
	value[0], x.Op, x.Predefined = v, op, opName
	x.Dst.Set(held.Bytes)
	x.Src.Set(held.Bytes)
	err := x.Do()
	return value[0], err
}

// Sum returns the sum of every rank's v.
func Sum(c *core.Comm, name string, v int) (int, error) {
	return allreduce(c, name, v, "Sum", func(a, b int) int { return a + b })
}

func bcast[T any](c *core.Comm, name string, buf []T, root int) error {
	x := New(c, name, spec.Bcast, layout.Elem[T]())
	x.Root = root
	x.Dst.Set(layout.Bytes(buf))
	return x.Do()
}

var errorKinds = []error{errs.Arg, errs.PointerType, errs.TypeMismatch, errs.Truncated, errs.Aborted, errs.Closed}

// FirstFailure returns the lowest rank whose own is not nil, with that error's text and
// which kind of package errs it is, if any. If there is no such rank, it returns -1.
func FirstFailure(c *core.Comm, name string, own error) (rank int, text string, kind, err error) {
	size, me := len(c.Members()), c.Collective().Rank()
	rank = size
	if own != nil {
		rank = me
	}
	rank, err = allreduce(c, name, rank, "Min", func(a, b int) int { return min(a, b) })
	if err != nil || rank == size {
		return -1, "", nil, err
	}
	var words []byte
	if rank == me {
		words = []byte(own.Error())
	}
	head := []int{len(words), slices.IndexFunc(errorKinds, func(kind error) bool { return errors.Is(own, kind) })}
	if err := bcast(c, name, head, rank); err != nil {
		return -1, "", nil, err
	}
	if rank != me {
		words = make([]byte, head[0])
	}
	if head[1] >= 0 {
		kind = errorKinds[head[1]]
	}
	err = bcast(c, name, words, rank)
	return rank, string(words), kind, err
}
