package mpi

import (
	"github.com/nempi/nempi/internal/coll"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
)

// Barrier returns once every rank has called it (MPI_Barrier).
func (c *Comm) Barrier() error {
	if !c.exists() {
		return c.explain("Barrier", errNoComm)
	}
	return c.explain("Barrier", coll.Barrier(c.core()))
}

// Bcast copies the root's buf to every other rank's (MPI_Bcast).
func Bcast[T any](c *Comm, buf []T, root int) error {
	err := checkCollective[T](c)
	if err == nil && uint(root) >= uint(c.Size()) {
		err = errs.New(ErrArg, "root %d is not in 0 to %d", root, c.Size()-1)
	}
	if err == nil {
		err = coll.Bcast(c.core(), layout.Bytes(buf), layout.For[T](), root)
	}
	return c.explain("Bcast", err)
}

// Allreduce combines every rank's src in rank order, into every rank's dst
// (MPI_Allreduce). dst may be src.
func Allreduce[T any](c *Comm, dst, src []T, op Op[T]) error {
	return c.explain("Allreduce", allreduce(c, dst, src, op))
}

// AllreduceValue is [Allreduce] of one value.
func AllreduceValue[T any](c *Comm, v T, op Op[T]) (T, error) {
	err := checkCollective[T](c)
	if err == nil {
		held := scratch.Get(layout.For[T]().Size())
		defer held.Put()
		copy(held.Bytes, layout.BytesOf(&v))
		buf := layout.Elements[T](held.Bytes)
		err = allreduce(c, buf, buf, op)
		copy(layout.BytesOf(&v), held.Bytes)
	}
	return v, c.explain("AllreduceValue", err)
}

func allreduce[T any](c *Comm, dst, src []T, op Op[T]) error {
	switch err := checkCollective[T](c); {
	case err != nil:
		return err
	case op == nil:
		return errs.New(ErrArg, "the Op is nil")
	case len(dst) != len(src):
		return errs.New(ErrArg, "dst has %d elements, and src %d", len(dst), len(src))
	case layout.Overlap(layout.Bytes(dst), layout.Bytes(src)) && &dst[0] != &src[0]:
		return errs.New(ErrArg, "dst overlaps src, and is not the same slice")
	}
	copy(dst, src)
	return coll.Allreduce(c.core(), dst, op)
}

func checkCollective[T any](c *Comm) error {
	switch {
	case !c.exists():
		return errNoComm
	case layout.For[T]() == nil:
		return layout.PointerError[T]()
	}
	return nil
}
