package mpi

import (
	"context"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/errs"
)

// A Request is an operation that has been started (MPI_Request). It is a small value,
// safe to copy. If the operation's arguments are bad, waiting for it returns that error.
//
// A request reports its outcome once: from Wait, WaitAll or WaitAny, or from a Test or
// TestAll that returns true. After that it is spent, and behaves as the zero Request
// does (MPI_REQUEST_NULL): it is done, with no error, and its Status has [AnySource] and
// [AnyTag].
type Request ch3.Request

// Wait waits until the operation is done, and returns its status and its error
// (MPI_Wait).
func (r Request) Wait() (Status, error) {
	status, err := ch3.Request(r).Wait()
	return Status(status), err
}

// Test is [Request.Wait] if the operation is done, and otherwise returns false
// at once (MPI_Test).
func (r Request) Test() (bool, Status, error) {
	done, status, err := ch3.Request(r).Test()
	return done, Status(status), err
}

// Done returns a channel that closes when the operation is done, for use in a select
// (MPI_Request_get_status is the nearest). The program need make no other call for it to
// close. Call Wait afterwards for the status and the error.
func (r Request) Done() <-chan struct{} { return ch3.Request(r).Done() }

// Cancel ends a receive that has not matched, or a send that has not left, and
// reports whether it did (MPI_Cancel and MPI_Test_cancelled). Wait then returns
// [context.Canceled]. Cancel never blocks.
func (r Request) Cancel() bool { return ch3.Request(r).Cancel() }

// WaitAll waits for every request, and joins their errors (MPI_Waitall).
//
//go:noinline
func WaitAll(reqs ...Request) error {
	// Inlined into another package, this generic call would move reqs to the heap.
	return ch3.WaitAll[Request, Status](nil, reqs)
}

// TestAll is [WaitAll] if every request is done, and returns true (MPI_Testall).
// Otherwise it returns false at once, and leaves every request as it was.
//
//go:noinline
func TestAll(reqs ...Request) (bool, error) { return ch3.TestAll(reqs) }

// WaitAllStatus is [WaitAll] that puts the status of reqs[i] in dst[i]
// (MPI_Waitall). If dst is too short it returns [ErrArg], and waits for nothing.
func WaitAllStatus(dst []Status, reqs ...Request) error {
	if len(dst) < len(reqs) {
		return errs.New(ErrArg, "mpi: WaitAllStatus: there are %d requests, and dst holds %d statuses", len(reqs), len(dst))
	}
	return ch3.WaitAll(dst, reqs)
}

// WaitAny waits until one of the requests is done, and returns its index, status and
// error (MPI_Waitany). It skips those that have been reported before, so a loop gets
// each request once, and then the index [Undefined].
//
// If ctx ends first, it returns Undefined and ctx's error, and the requests go on.
func WaitAny(ctx context.Context, reqs ...Request) (int, Status, error) {
	if ctx == nil {
		return Undefined, noStatus(), errs.New(ErrArg, "mpi: WaitAny: the context is nil; use context.Background()")
	}
	index, status, err := ch3.WaitAny(ctx, "WaitAny", reqs)
	if index < 0 {
		index = Undefined
	}
	return index, Status(status), err
}
