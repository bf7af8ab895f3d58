package mpi

import (
	"cmp"
	"math"

	"github.com/nempi/nempi/ch3/p2p"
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
	if err := cmp.Or(elem.Err(), c.localRefusal()); err != nil {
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

// Give sends s, and gives it up: the caller may not touch or release it afterwards
// (MPI_Isend and MPI_Free_mem are the nearest). s starts where a slice from [Alloc]
// or [Take] does, and may be shorter. On an error the caller still holds it.
//
// It waits for no receive, unless 256 MiB that this rank gave are still unreceived.
// Any receive matches it, in its place in the order of messages, also while the rank
// that allocated it is stopped or in Finalize. Giving to [ProcNull] releases s.
func Give[T any](c *Comm, s []T, to, tag int) error {
	var op p2p.Op
	op.Set("Give", to, tag, 0)
	if err := c.prepare(&op, layout.Bytes(s), layout.Elem[T]()); err != nil {
		return err
	}
	return c.core().Give(&op)
}

// Take receives any message, of any length, as a slice that the caller must
// [Release] or [Give], even if it is empty (MPI_Mprobe, MPI_Alloc_mem and MPI_Mrecv).
// What a rank of this host has given arrives with no copy, in a time that does not
// depend on its length. On an error the slice is nil.
func Take[T any](c *Comm, from, tag int) ([]T, Status, error) {
	var op p2p.Op
	op.Set("Take", from, tag, p2p.Receive)
	if err := c.prepare(&op, nil, layout.Elem[T]()); err != nil {
		return nil, noStatus(), err
	}
	var status Status
	mem, err := c.channel().Take(&op, (*p2p.Status)(&status))
	if err != nil {
		return nil, status, err
	}
	return blockAs[T](mem, layout.Count[T](len(mem))), status, nil
}
