package am

import (
	"fmt"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/window"
	"github.com/nempi/nempi/mpi/rma"
)

// SendTo is [Endpoint.Send] that puts the payload straight into the target's part of w,
// starting at offset at (MPI_Put). The handler's Payload is those bytes of the window.
// to is a rank of the endpoint's communicator, even if w was made from one that numbers
// the ranks differently. A payload that does not fit in the target's part gives
// [mpi.ErrArg], and nothing is written.
//
// Until the handler has returned, nothing else may write those bytes, and w must not be
// freed.
func (e *Endpoint) SendTo(w *rma.Window[byte], to, at int, handler string, header, payload []byte) error {
	var m outgoing
	err := e.address(&m, to, handler)
	if err == nil && to != mpi.ProcNull {
		err = e.sendTo(&m, (*window.Window)(w), at, header, payload)
	}
	return e.explainSend("SendTo", to, handler, err)
}

func (e *Endpoint) sendTo(m *outgoing, w *window.Window, at int, header, payload []byte) error {
	if w == nil {
		return errs.New(errs.Arg, "the window is nil")
	}
	rank, member := w.RankOf(int(e.core().Members()[m.to]))
	if !member {
		return errs.New(errs.Arg, "that rank has no part in the window")
	}
	err := e.refusal()
	if err != nil {
		return err
	}
	m.window, m.at, m.payloadBytes = w.ID(), at, len(payload)
	if insideHandler() {
		// Deposit may wait for the target, so the payload goes with the message.
		m.kind, err = kindCarried, w.Check(rank, at, len(payload))
		m.payload.SetDense(payload, layout.Byte)
	} else {
		m.kind, err = kindDeposited, w.Deposit(payload, rank, at)
	}
	if err != nil {
		return err
	}
	return e.send(m, header)
}

// place returns the bytes of this rank's window that a message names. If they
// do not exist it ends the job, as the sender has been told of no error.
func (s *server) place(x *extent, handler uint32, from int) []byte {
	local, exists := window.Find(s.world(), x.window)
	if exists && x.at >= 0 && x.payloadBytes >= 0 && x.at <= len(local)-x.payloadBytes {
		return local[x.at:][:x.payloadBytes:x.payloadBytes]
	}
	fault := "has been freed; call Quiesce before Free"
	if exists {
		fault = fmt.Sprintf("has only %d", len(local))
	}
	s.world().Abort(1, fmt.Sprintf("failed: rank %d sent its handler %q %d bytes at %d of a window that %s",
		from, s.names[handler], x.payloadBytes, x.at, fault))
	return nil
}
