package mpi

import "context"

// WithContext returns the same communicator, bound to ctx: its calls, and the requests
// that they start, end when ctx does, with an error that wraps ctx.Err() (MPI has only
// MPI_Cancel). It is not collective. ctx replaces any context that c has. With a nil ctx
// the calls give [ErrArg].
//
// What is made from the result is not bound to ctx: new communicators, a [Persistent],
// and the windows, endpoints and files of other packages.
//
// When the context ends a call, the call's buffers are the program's again, and:
//
//   - A receive has consumed no message.
//   - A send may still be delivered, whole. A receive that had matched it gets the data
//     or [ErrAborted].
//   - A collective breaks the communicator's collectives: the same call on the ranks
//     that wait for it, and all later ones, give [ErrAborted]. So bind a [Comm.Dup], and
//     keep the world for the work that must follow.
//
// A message that is already being transferred is finished first. So a peer that is
// stopped in the middle of one, by SIGSTOP or a debugger, holds the call up.
func (c *Comm) WithContext(ctx context.Context) *Comm {
	if !c.exists() {
		return c
	}
	return (*Comm)(c.core().WithContext(ctx))
}
