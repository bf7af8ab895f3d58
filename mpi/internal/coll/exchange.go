package coll

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/internal/spec"
	"github.com/nempi/nempi/progress"
)

// Exchange sends out[r] to rank r, and returns what was sent to this rank, by sender.
//
// It is the nonblocking consensus of Hoefler, Siebert and Lumsdaine. A rank's sends
// complete only once they have matched, and it then enters a barrier, while it goes
// on receiving. So when the barrier ends, every message has met its receive.
func Exchange[T any](c *core.Comm, name string, out map[int][]T) (map[int][]T, error) {
	x, channel, elem := New(c, name, spec.Exchange, layout.Byte), c.Collective(), layout.Elem[T]()
	in := &inbox[T]{channel: channel, parts: make(map[int][]T, len(out))}
	if x.checks() {
		x.verify()
	}
	r := x.round()
	r.then(func(*Run, *step) {
		tag := dataTag(x.task.Serial)
		for to, part := range out {
			x.task.Transfer(channel, &p2p.Op{Call: name, Buf: layout.Dense(layout.Bytes(part), elem), Rank: to, Tag: tag, Mode: p2p.Inner | p2p.Synchronous})
		}
		in.op = p2p.Op{Call: name, Buf: layout.Dense(nil, elem), Rank: p2p.AnySource, Tag: tag, Mode: p2p.Inner | p2p.Receive, Grower: &in.next}
		in.post()
	}, nil, 0)
	r.join()
	if err := in.close(x.Do()); err != nil {
		return nil, err
	}
	return in.parts, nil
}

// An inbox keeps one receive posted for the parts of an Exchange. The engine's lock guards it.
type inbox[T any] struct {
	channel *ch3.Channel
	op      p2p.Op
	receive ch3.Request
	next    core.Growing[T]
	parts   map[int][]T
	err     error // the first

	wanted, posting, closed bool // another receive is needed; one is being started; no more may be
}

// post starts receives until one has to wait.
func (in *inbox[T]) post() {
	in.wanted = !in.closed
	if in.posting {
		return
	}
	in.posting = true
	for in.wanted {
		in.wanted = false
		in.receive = in.channel.Engine().Held().Start(in.channel, &in.op, in)
	}
	in.posting = false
}

// Ended implements ch3.Sink.
func (in *inbox[T]) Ended(_ *p2p.Op, status *p2p.Status, err error) {
	switch {
	case status.Source < 0 && errors.Is(err, context.Canceled): // by close
		return
	case status.Source < 0:
	case err != nil:
		err = fmt.Errorf("the part from rank %d: %w", status.Source, err)
	case in.next == nil:
		in.parts[status.Source] = []T{}
	default:
		in.parts[status.Source] = in.next
	}
	in.next, in.err = nil, cmp.Or(in.err, err)
	// A part that is refused has been consumed, and the other ranks still need this one.
	if err == nil || errors.Is(err, errs.TypeMismatch) || errors.Is(err, errs.Truncated) {
		in.post()
	}
}

// close takes the lock, ends the receive, and returns the Exchange's error, given that of its
// steps. The last part may still be arriving: after a failure it does so into memory that nobody gets.
func (in *inbox[T]) close(failure error) (err error) {
	in.channel.Engine().Locked(func(engine ch3.Held) {
		in.closed = true
		h := in.receive
		engine.Interrupt(h, context.Canceled)
		if failure == nil && h.Pending() {
			engine.Await(h, progress.Goal{Reached: func() bool { return !h.Pending() }}, in.op.Call, in.channel)
		}
		err = cmp.Or(failure, in.err)
	})
	return err
}
