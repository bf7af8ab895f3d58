package mpi

import (
	"cmp"
	"math"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
)

// Alloc returns n zeroed elements in memory that this host's other ranks can reach
// (MPI_Alloc_mem). It is local. The slice, and any part of it, works in every call;
// on one host a large message may then need only one copy. The collector does not
// free it: end with [Release] or [Give].
//
// More than the host or the cgroup has left is [ErrArg], and never a later SIGBUS.
func Alloc[T any](c *Comm, n int) ([]T, error) {
	if !c.exists() {
		return nil, c.explain("Alloc", errNoComm)
	}
	elem := layout.Elem[T]()
	if err := cmp.Or(elem.Err(), c.channel().Err()); err != nil {
		return nil, c.explain("Alloc", err)
	}
	if n < 0 || n > math.MaxInt/max(elem.Size(), 1) {
		return nil, c.explain("Alloc", errs.New(ErrArg, "cannot allocate %d elements of %d bytes", n, elem.Size()))
	}
	mem, err := c.core().World().Alloc(n * elem.Size())
	if err != nil {
		return nil, c.explain("Alloc", err)
	}
	return blockAs[T](mem, n), nil
}

// Release frees a slice from [Alloc] or [Take], on whichever rank holds it now
// (MPI_Free_mem). s may be shorter, but must start where that slice does. Any other
// slice is [ErrArg], and so is one already released or given, until this rank gets
// that memory again.
//
// The memory stays mapped, so that a use after Release or [Give] is a data race and
// not a crash. A slice that a rank holds stays valid after Finalize, and can be
// released then, with any of the rank's communicators.
func Release[T any](c *Comm, s []T) error {
	if !c.exists() {
		return c.explain("Release", errNoComm)
	}
	err := layout.Elem[T]().Err()
	if err == nil {
		err = c.core().World().Release(layout.Bytes(s))
	}
	return c.explain("Release", err)
}
