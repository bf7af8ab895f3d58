package mpi

import (
	"cmp"
	"math"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
)

// Alloc returns n zeroed elements in memory that this host's other ranks can reach
// (MPI_Alloc_mem). It is not collective. The slice, and any part of it, works in every
// call; on one host a large message may then need only one copy. The garbage collector
// does not free it: end with [Release] or [Give].
//
// Asking for more than the host or the cgroup has left gives [ErrArg]. Memory that Alloc
// has returned never causes a SIGBUS later.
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

// Release frees a slice from [Alloc] or [Take] (MPI_Free_mem). The rank that holds it
// now makes the call, whichever rank allocated it. s may have been shortened, but must
// start where that slice does.
//
// Any other slice gives [ErrArg]. So does one that has been released or given already,
// unless a later Alloc or Take has returned the same memory.
//
// Using s after Release or [Give] is a data race, and does not crash. A slice that a
// rank holds stays valid after Finalize, and can be released then, with any of the
// rank's communicators.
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

// Give sends s by handing it over: the caller may not touch or release it afterwards
// (MPI_Isend and MPI_Free_mem are the nearest). s is a slice from [Alloc] or [Take]; it
// may have been shortened, but must start where that slice does. After an error the
// caller still holds it. Giving to [ProcNull] releases s.
//
// Any receive can match the message, in the usual order, and [Take] receives it with no
// copy on the same host. It can be received even while the rank that allocated it is
// stopped or in Finalize. Give does not wait for the receive, unless 256 MiB that this
// rank has given are still unreceived.
func Give[T any](c *Comm, s []T, to, tag int) error {
	var op p2p.Op
	op.Set("Give", to, tag, 0)
	if err := c.prepare(&op, layout.Bytes(s), layout.Elem[T]()); err != nil {
		return err
	}
	return c.core().Give(&op)
}

// Take receives a message of any length, and returns it as a slice like those of [Alloc]
// (MPI_Mprobe, MPI_Alloc_mem and MPI_Mrecv). The caller must [Release] or [Give] that
// slice, even if it is empty. After an error the slice is nil.
//
// The message may come from any kind of send. If a rank of this host sent it with Give,
// nothing is copied, and the time does not depend on its length.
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
