package mpi

import (
	"errors"
	"fmt"

	"github.com/nempi/nempi/mpi/internal/coll"
)

// Agree tells every rank whether any has failed, so that all can take the same path
// (MPI_Comm_agree, of the proposal for fault tolerance, is the nearest). It is
// collective, and returns nil if err is nil on every rank.
//
// Otherwise every rank gets an [ErrAborted] that names the lowest failing rank, and
// quotes that rank's error. It also wraps the caller's own err.
func (c *Comm) Agree(err error) error {
	const name = "Agree"
	if !c.exists() {
		return errors.Join(c.explain(name, errNoComm), err)
	}
	rank, text, _, broken := coll.FirstFailure(c.core(), name, err)
	switch {
	case broken != nil:
		return errors.Join(c.explain(name, broken), err)
	case rank < 0:
		return nil
	}
	text = fmt.Sprintf("rank %d failed: %s", rank, text)
	if err != nil && rank != c.Rank() {
		text += fmt.Sprintf("; and so did this one: %v", err)
	}
	return c.explain(name, &agreeError{text, err})
}

// agreeError is Agree's error. own may be nil.
type agreeError struct {
	text string
	own  error
}

func (d *agreeError) Error() string        { return d.text }
func (d *agreeError) Is(target error) bool { return target == ErrAborted }
func (d *agreeError) Unwrap() error        { return d.own }
