// Package rma gives one-sided access: a rank (the origin) reads and writes the memory of
// another (the target), which makes no call for that.
//
// The ranks make a [Window] together, with [Allocate] or [Create]. Each can then use
// [Window.Put], [Window.Get] and the atomic [FetchAdd], [CompareAndSwap] and
// [Accumulate] on any rank's part. To know that a write has arrived, use [Window.Flush],
// [Window.Fence], [Window.Lock] and [Window.Unlock], or [Window.PutNotify].
//
// Unlike MPI's, a window needs no epoch: it can be accessed at any time. One origin's
// operations on one target apply in order. An offset counts elements, and an access
// outside the target's part gives [mpi.ErrArg]. With [mpi.ProcNull] as its target, a
// call succeeds and does nothing. Every call is safe from any goroutine, but every rank
// must start the collective ones in the same order.
//
// If the communicator is from [mpi.Comm.WithContext], its context can end Allocate and
// Create, but no call on the window.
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

// Allocate makes a window with n zeroed elements on this rank (MPI_Win_allocate). Ranks
// may pass different lengths. The ranks of a host access each other's elements directly,
// in shared memory, so this is the fastest kind of window. It is collective, and fails
// on every rank or on none. Asking for more memory than is left gives [mpi.ErrArg].
func Allocate[T any](c *mpi.Comm, n int) (*Window[T], error) {
	return open[T](c, window.Spec{Call: "Allocate", Length: n, Allocate: true})
}

// Create makes a window of the caller's own slice (MPI_Win_create). It is collective,
// and fails on every rank or on none.
//
// If buf lies within a slice from [mpi.Alloc], the ranks of its host access it directly,
// and it must not be released or given until Free has succeeded. Any other slice works
// too, but is slower for other ranks to reach.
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

// Put copies src to that rank's elements, starting at offset at (MPI_Put). src may be
// changed as soon as Put returns. The data has arrived once [Window.Flush] returns.
func (w *Window[T]) Put(src []T, rank, at int) error {
	return w.bytes().Put(layout.Bytes(src), len(src), rank, at)
}

// Get fills dst with that rank's elements, starting at offset at (MPI_Get). Unlike in
// MPI, the data is there when Get returns.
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

// Flush returns once the caller's earlier operations on that rank have taken effect
// (MPI_Win_flush).
func (w *Window[T]) Flush(rank int) error { return w.bytes().Flush(rank) }

// Fence flushes every target, and then waits for every rank to have done so
// (MPI_Win_fence). It is collective.
func (w *Window[T]) Fence() error { return w.bytes().Fence() }

// Lock takes the exclusive lock on that rank's part, waiting if need be (MPI_Win_lock
// with MPI_LOCK_EXCLUSIVE). Locks are granted in the order of asking. They are advisory:
// they hold up other callers of Lock and RLock, and no Put or Get. As with a
// [sync.RWMutex], that includes the other goroutines of the caller's own rank.
func (w *Window[T]) Lock(rank int) error { return w.bytes().Lock(rank, window.Exclusive) }

// Unlock does a [Window.Flush] of that rank, and releases its lock (MPI_Win_unlock). It
// gives [mpi.ErrArg] unless the caller's rank holds that lock from [Window.Lock].
func (w *Window[T]) Unlock(rank int) error { return w.bytes().Unlock(rank, window.Exclusive) }

// RLock is [Window.Lock] that shares the lock with other callers of RLock
// (MPI_Win_lock with MPI_LOCK_SHARED). It waits behind a Lock that asked first.
func (w *Window[T]) RLock(rank int) error { return w.bytes().Lock(rank, window.Shared) }

// RUnlock is [Window.Unlock] for one [Window.RLock] (MPI_Win_unlock).
func (w *Window[T]) RUnlock(rank int) error { return w.bytes().Unlock(rank, window.Shared) }

// PutNotify is [Window.Put] that also tells the target: once the data has arrived, the
// target's [Window.WaitNotify] returns note, a number of the caller's choice. It does
// the work of MPI_Put, MPI_Win_flush and a message.
//
// A target keeps at most 1,024 notes that it has not taken. While it has that many,
// PutNotify waits.
func (w *Window[T]) PutNotify(src []T, rank, at int, note uint64) error {
	return w.bytes().PutNotify(layout.Bytes(src), len(src), rank, at, note)
}

// WaitNotify waits for a note from [Window.PutNotify], and returns the oldest with its
// sender (the nearest in MPI is MPI_Win_wait). If ctx ends first, it returns ctx's
// error.
func (w *Window[T]) WaitNotify(ctx context.Context) (from int, note uint64, err error) {
	return w.bytes().WaitNotify(ctx)
}

// TestNotify is [Window.WaitNotify] if there is a note, and otherwise returns
// false at once (the nearest in MPI is MPI_Win_test).
func (w *Window[T]) TestNotify() (ok bool, from int, note uint64, err error) {
	return w.bytes().TestNotify()
}

// Free releases this rank's locks, completes every rank's operations, and gives back an
// allocated window's memory (MPI_Win_free). It is collective. Later calls give
// [mpi.ErrClosed], and so may one that runs at the same time.
//
// If a rank has failed, Free gives [mpi.ErrAborted], and the surviving ranks may then
// still read and write this rank's part.
func (w *Window[T]) Free() error { return w.bytes().Free() }
