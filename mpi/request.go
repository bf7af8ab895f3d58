package mpi

import (
	"context"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/errs"
)

// A Request is an operation that has been started (MPI_Request). It is a small
// value, safe to copy. An error in the operation's arguments comes out when it
// is waited for.
//
// It is spent once a Wait, a true Test, WaitAll or WaitAny has reported it. A
// spent or a zero Request is done, with no error and the Status of AnySource
// and AnyTag, and never touches a later operation.
type Request ch3.Request

// Wait returns the operation's outcome, once it is done (MPI_Wait).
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

// Done returns a channel for select, which closes when the operation is done,
// with no further call into the package. It spends nothing, as with
// MPI_Request_get_status: call Wait for the outcome.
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

// TestAll is [WaitAll] if every request is done. Otherwise it returns false at
// once, and spends none (MPI_Testall).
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

// WaitAny waits for one request, and returns its index and outcome
// (MPI_Waitany). It skips spent requests. It returns Undefined once all are
// spent, or, with ctx's error, when ctx ends; the requests then go on.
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
