package mpi

import "context"

// WithContext returns the same communicator, whose calls, and the requests that
// they start, end when ctx does, with an error that wraps ctx.Err() (MPI has only
// MPI_Cancel). It communicates with nobody. Communicators, plans, windows, endpoints
// and files that are made from the result are not bound to ctx. ctx replaces any
// context that c has. With a nil ctx the calls give [ErrArg].
//
// A call that ends so gives its buffers back. But a transfer that has matched is
// finished first, which takes a peer that is not stopped.
//
//   - A receive that ends so has consumed nothing.
//   - A send that ends so may still be delivered, whole. A receive that had matched it
//     gets the data or [ErrAborted].
//   - A collective that ends so breaks the communicator's collectives: those that wait
//     for it, and all later ones, give [ErrAborted]. So bind a [Comm.Dup], and keep the
//     world for the work that must follow.
func (c *Comm) WithContext(ctx context.Context) *Comm {
	if !c.exists() {
		return c
	}
	return (*Comm)(c.core().WithContext(ctx))
}
