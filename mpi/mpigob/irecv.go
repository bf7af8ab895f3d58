package mpigob

import (
	"context"
	"errors"
	"fmt"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/internal/task"
)

// Irecv starts a [Recv] (MPI_Irecv of a serialised value). *dst must not be used until
// the request is done. The value then replaces *dst whole: unlike with gob's Decode, no
// earlier field or map entry stays.
//
// After an error, a Cancel or a receive from [mpi.ProcNull], *dst is unchanged. If the
// communicator's context ends the request, it has consumed no message. A type's own
// decoding method may run on another goroutine.
func Irecv[T any](c *mpi.Comm, dst *T, from, tag int) mpi.Request {
	if c.Size() == 0 {
		return mpi.Request(ch3.Failed(failed("Irecv", errNoComm)))
	}
	r := &receive[T]{channel: (*core.Comm)(c).PointToPoint(), dst: dst}
	r.op = receiveInto(&r.message, "Irecv", from, tag)
	r.op.Ctx = (*core.Comm)(c).Context()
	cause := r.op.CheckAddress(c.Size())
	if dst == nil {
		cause = errs.New(mpi.ErrArg, "dst is nil; pass the address of a variable")
	}
	if cause != nil {
		return mpi.Request(ch3.Failed(r.End(cause)))
	}
	r.task = task.Task{Name: "Irecv", Steps: r, Cancellable: true}
	return mpi.Request((*core.Comm)(c).Tasks().Start(r.channel, &r.task))
}

var errNoComm = errs.New(mpi.ErrArg, "the communicator is nil, or was not made by package mpi")

// receiveInto returns the operation that receives a message of any length into an empty slice.
func receiveInto(message *[]byte, call string, from, tag int) p2p.Op {
	return p2p.Op{Call: call, Buf: layout.Dense(nil, layout.Byte), Rank: from, Tag: tag, Mode: p2p.Receive, Grower: (*core.Growing[byte])(message)}
}

// A receive is the task.Steps of an Irecv. No goroutine waits for its message.
type receive[T any] struct {
	task    task.Task
	channel *ch3.Channel
	op      p2p.Op
	stage   receiveStage
	message []byte
	status  mpi.Status
	value   T
	err     error // of decoding
	dst     *T
}

type receiveStage uint8

const (
	unposted receiveStage = iota
	posted
	decoded // or found not to decode
)

func (r *receive[T]) Begin() {}

// Advance posts the receive at its first call, which is within Irecv. So receives match in the order of their calls.
func (r *receive[T]) Advance() task.Next {
	if r.stage == unposted {
		r.stage = posted
		r.task.Transfer(r.channel, &r.op)
	}
	switch {
	case r.task.Busy():
		return task.Park
	case r.stage == decoded:
		*r.task.Status() = p2p.Status(r.status)
		r.task.Fail(r.err)
		return task.End
	case r.task.Failed() || r.op.Rank == mpi.ProcNull:
		return task.End
	}
	r.status = mpi.Status(*r.task.Status())
	return task.Work
}

// Work decodes, which may call the program's code.
func (r *receive[T]) Work() {
	r.value, r.err = decodeMessage[T]("Irecv", r.message, &r.status)
	r.stage = decoded
}

func (r *receive[T]) End(err error) error {
	switch {
	case err == nil:
		if r.stage == decoded {
			*r.dst = r.value
		}
		return nil
	case r.stage == posted && errors.Is(err, context.Canceled):
		return err // bare, as from any cancelled request
	case r.stage == unposted:
		err = r.op.Explain(r.channel.Rank(), err)
	}
	return fmt.Errorf("mpigob: %w", err)
}

func (r *receive[T]) Awaits() int { return r.op.Rank }

func (r *receive[T]) RunningElsewhere() bool { return false }
