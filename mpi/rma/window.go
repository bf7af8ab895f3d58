// Package rma gives one-sided access: a rank reads and writes another's memory,
// with no call from that rank.
//
// A window is always open, so there are no epochs. An offset counts elements,
// and is checked against the target's length ([mpi.ErrArg]). One origin's
// operations on one target apply in order. With [mpi.ProcNull] as its target, a
// call succeeds and does nothing. Every call is safe from any goroutine; the
// collective ones are started in one order on every rank.
//
// [Allocate] and [Create] end with their communicator's context, if that has one.
// The window is not bound to it.
package rma

import (
	"context"
	"fmt"

	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/internal/window"
)

// A Window is a slice of T on each rank of a communicator, which all of them
// can reach (MPI_Win). T holds no pointers, and is the same on every rank.
type Window[T any] window.Window

func (w *Window[T]) bytes() *window.Window { return (*window.Window)(w) }

// Allocate makes a window with n zeroed elements on this rank (MPI_Win_allocate).
// The ranks of a host share its memory, and access it in place. It is collective,
// and fails on every rank or on none. Ranks may pass different lengths. A window
// larger than the memory that is left is [mpi.ErrArg].
func Allocate[T any](c *mpi.Comm, n int) (*Window[T], error) {
	return open[T](c, window.Spec{Call: "Allocate", Length: n, Allocate: true})
}

// Create makes a window of the caller's own slice (MPI_Win_create). If that lies
// within one from [mpi.Alloc], the ranks of its host access it in place; it must then not
// be released or given until Free has succeeded. Any other slice is reached by requests, which need
// no call from this rank, or by direct copy. Create is collective, and fails on every rank or on none.
func Create[T any](c *mpi.Comm, buf []T) (*Window[T], error) {
	return open[T](c, window.Spec{Call: "Create", Length: len(buf), Mem: layout.Bytes(buf)})
}

func open[T any](c *mpi.Comm, spec window.Spec) (*Window[T], error) {
	spec.Elem = layout.For[T]()
	if spec.Elem == nil {
		spec.Pointers = layout.PointerError[T]()
	}
	own, err := c.Dup()
	if err != nil {
		return nil, fmt.Errorf("rma: %s: %w", spec.Call, err)
	}
	w, err := window.Open((*core.Comm)(c), (*core.Comm)(own), spec)
	return (*Window[T])(w), err
}

// Local returns this rank's elements (MPI_WIN_BASE). The slice of an allocated
// window must not be used after Free, when Local returns nil.
func (w *Window[T]) Local() []T {
	mem, n := w.bytes().Local()
	if len(mem) == 0 && n > 0 { // T has no size
		return make([]T, n)
	}
	return layout.Elements[T](mem)
}

// Put copies src to a rank's elements from at (MPI_Put). src is free on return,
// and the data has arrived after [Window.Flush].
func (w *Window[T]) Put(src []T, rank, at int) error {
	return w.bytes().Put(layout.Bytes(src), len(src), rank, at)
}

// Get copies a rank's elements from at to dst, which is filled on return (MPI_Get).
func (w *Window[T]) Get(dst []T, rank, at int) error {
	return w.bytes().Get(layout.Bytes(dst), len(dst), rank, at)
}

// Iput starts a [Window.Put], in order with this rank's other operations on the
// target (MPI_Rput). src must not change until the request is done.
func (w *Window[T]) Iput(src []T, rank, at int) mpi.Request {
	return mpi.Request(w.bytes().Iput(layout.Bytes(src), len(src), rank, at))
}

// Iget starts a [Window.Get], in order with this rank's other operations on the
// target (MPI_Rget). dst must not be used until the request is done.
func (w *Window[T]) Iget(dst []T, rank, at int) mpi.Request {
	return mpi.Request(w.bytes().Iget(layout.Bytes(dst), len(dst), rank, at))
}

// Flush returns once this rank's earlier operations on a rank have applied (MPI_Win_flush).
func (w *Window[T]) Flush(rank int) error { return w.bytes().Flush(rank) }

// Fence flushes every target, and then waits for every rank to have done so
// (MPI_Win_fence). It is collective.
func (w *Window[T]) Fence() error { return w.bytes().Fence() }

// Lock waits for a rank's lock, and holds it alone (MPI_Win_lock with
// MPI_LOCK_EXCLUSIVE). Locks are advisory, and granted in the order of asking. As
// with a [sync.RWMutex], they exclude the caller's own rank too.
func (w *Window[T]) Lock(rank int) error { return w.bytes().Lock(rank, window.Exclusive) }

// Unlock flushes a rank, and releases its lock (MPI_Win_unlock). Unless this
// rank holds it from [Window.Lock], that is [mpi.ErrArg].
func (w *Window[T]) Unlock(rank int) error { return w.bytes().Unlock(rank, window.Exclusive) }

// RLock is [Window.Lock] that shares the lock with other callers of RLock
// (MPI_Win_lock with MPI_LOCK_SHARED). It waits behind a Lock that asked first.
func (w *Window[T]) RLock(rank int) error { return w.bytes().Lock(rank, window.Shared) }

// RUnlock is [Window.Unlock] for one [Window.RLock] (MPI_Win_unlock).
func (w *Window[T]) RUnlock(rank int) error { return w.bytes().Unlock(rank, window.Shared) }

// PutNotify is [Window.Put], and then leaves the target a note; the data arrives
// first. It stands for MPI_Put, MPI_Win_flush and a message. A rank keeps 1,024
// notes that it has not taken; while it has that many, PutNotify waits.
func (w *Window[T]) PutNotify(src []T, rank, at int, note uint64) error {
	return w.bytes().PutNotify(layout.Bytes(src), len(src), rank, at, note)
}

// WaitNotify takes this rank's oldest note, once there is one, and says who left
// it (the nearest in MPI is MPI_Win_wait). If ctx ends first, it returns ctx's error.
func (w *Window[T]) WaitNotify(ctx context.Context) (from int, note uint64, err error) {
	return w.bytes().WaitNotify(ctx)
}

// TestNotify is [Window.WaitNotify] if there is a note, and otherwise returns
// false at once (the nearest in MPI is MPI_Win_test).
func (w *Window[T]) TestNotify() (ok bool, from int, note uint64, err error) {
	return w.bytes().TestNotify()
}

// Free releases this rank's locks, completes every rank's operations, and gives
// back an allocated window's memory (MPI_Win_free). It is collective. Later calls
// give [mpi.ErrClosed], and so may one that runs at the same time. If a rank has
// failed it gives [mpi.ErrAborted], and the others can still reach this rank's memory.
func (w *Window[T]) Free() error { return w.bytes().Free() }
