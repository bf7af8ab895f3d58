package mpi

import (
	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
)

// A Message is a message that [Comm.Mprobe] has claimed (MPI_Message). Pass it to
// [Mrecv], once.
type Message ch3.Claim

// Probe waits for a message that [Recv] would match, and describes it without
// receiving it (MPI_Probe). Where other goroutines receive too, use [Comm.Mprobe].
func (c *Comm) Probe(from, tag int) (Status, error) {
	_, _, status, err := c.probe("Probe", from, tag, 0, true)
	return status, err
}

// Iprobe is [Comm.Probe] that returns false if there is no message yet (MPI_Iprobe).
func (c *Comm) Iprobe(from, tag int) (bool, Status, error) {
	found, _, status, err := c.probe("Iprobe", from, tag, 0, false)
	return found, status, err
}

// Mprobe is [Comm.Probe] that claims the message, so that only [Mrecv] can
// receive it (MPI_Mprobe).
func (c *Comm) Mprobe(from, tag int) (Message, Status, error) {
	_, m, status, err := c.probe("Mprobe", from, tag, p2p.Claiming, true)
	return m, status, err
}

// Improbe is [Comm.Mprobe] that returns false if there is no message yet (MPI_Improbe).
func (c *Comm) Improbe(from, tag int) (bool, Message, Status, error) {
	return c.probe("Improbe", from, tag, p2p.Claiming, false)
}

func (c *Comm) probe(call string, from, tag int, mode p2p.Mode, block bool) (bool, Message, Status, error) {
	var op p2p.Op
	op.Set(call, from, tag, p2p.Receive|mode)
	if err := c.check(&op, nil); err != nil {
		return false, Message{}, noStatus(), err
	}
	claim, found, err := c.channel().Probe(&op, block)
	return found, Message(claim), Status(claim.Status()), err
}

// Mrecv receives a claimed message, as [Recv] does (MPI_Mrecv).
func Mrecv[T any](m Message, dst []T) (Status, error) {
	claim := (*ch3.Claim)(&m)
	if claim.Channel() == nil {
		return noStatus(), errs.New(ErrArg, "mpi: Mrecv: the message did not come from a successful Mprobe or Improbe")
	}
	op, elem := p2p.Op{Call: "Mrecv", Rank: claim.Status().Source, Tag: claim.Status().Tag, Mode: p2p.Receive}, layout.Elem[T]()
	if err := elem.Err(); err != nil {
		return noStatus(), op.Explain(claim.Channel().Rank(), err)
	}
	op.Buf.SetDense(layout.Bytes(dst), elem)
	status, err := claim.Receive(&op)
	return Status(status), err
}
