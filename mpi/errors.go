package mpi

import (
	"fmt"

	"github.com/nempi/nempi/internal/errs"
)

// The kinds of error, to test for with [errors.Is]. An error's text names the
// call, the ranks, the tag and the offending values.
var (
	// ErrArg is a bad rank, tag, root, count or length (MPI_ERR_ARG, MPI_ERR_RANK and their like).
	ErrArg = errs.Arg

	// ErrPointerType is an element type that holds pointers (MPI_ERR_TYPE).
	ErrPointerType = errs.PointerType

	// ErrTypeMismatch is a message whose element type does not match the receiver's
	// (MPI_ERR_TYPE); the package comment has the rules. Nothing is written, the message is
	// consumed, and its send succeeds.
	ErrTypeMismatch = errs.TypeMismatch

	// ErrTruncated is a message longer than its buffer (MPI_ERR_TRUNCATE). The
	// buffer is filled, the message is consumed, and its send succeeds.
	ErrTruncated = errs.Truncated

	// ErrAborted is a call that cannot finish because another rank has failed, or has given
	// up the matching send or collective (MPI_ERR_PROC_ABORTED).
	ErrAborted = errs.Aborted

	// ErrClosed is a use after Free, Close or Finalize, or a wait for a rank that is
	// in Finalize (MPI_ERR_COMM).
	ErrClosed = errs.Closed
)

var errNoComm = errs.New(ErrArg, "the communicator is nil, or was not made by this package")

// explain names the call in an error that involves no one peer. It keeps nil.
func (c *Comm) explain(call string, cause error) error {
	switch {
	case cause == nil:
		return nil
	case !c.exists():
		return fmt.Errorf("mpi: %s: %w", call, cause)
	}
	return c.core().Explain(call, cause)
}
