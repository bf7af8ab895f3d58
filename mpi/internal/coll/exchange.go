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
)

// TakeTag begins a collective whose messages depend on its data, so that the caller
// sends them itself, on c's collective channel. Only -check gives it any steps.
func TakeTag(c *core.Comm, name string, root int) (int, error) {
	x := New(c, name, spec.Exchange, layout.Byte)
	x.Root = root
	err := x.Do()
	return spec.Exchange.Tag(c.NextExchange()), err
}

// Exchange sends out[r] to rank r, and returns what was sent to this rank, by sender.
//
// It is the nonblocking consensus of Hoefler, Siebert and Lumsdaine. A rank's sends
// complete only once they have matched, and it then enters a barrier, while it goes
// on receiving. So when the barrier ends, every message has met its receive.
func Exchange[T any](c *core.Comm, name string, out map[int][]T) (map[int][]T, error) {
	tag, err := TakeTag(c, name, spec.Everyone)
	if err != nil {
		return nil, err
	}
	channel, elem := c.Collective(), layout.Elem[T]()
	sends := make([]ch3.Request, 0, len(out))
	for to, part := range out {
		op := p2p.Op{Call: name, Buf: layout.Dense(layout.Bytes(part), elem), Rank: to, Tag: tag, Mode: p2p.Inner | p2p.Synchronous}
		sends = append(sends, channel.Isend(&op))
	}
	in := inbox[T]{channel: channel, op: p2p.Op{Call: name, Buf: layout.Dense(nil, elem), Rank: p2p.AnySource, Tag: tag, Mode: p2p.Inner | p2p.Receive}}
	in.parts, in.op.Grower = make(map[int][]T, len(out)), &in.next
	in.receive = channel.Irecv(&in.op)
	for _, send := range sends {
		in.receiveUntil(send)
	}
	in.receiveUntil(New(c, name, spec.Barrier, elem).start())
	in.receive.Cancel()
	if status, err := in.receive.Wait(); !errors.Is(err, context.Canceled) {
		in.keep(status, err)
	}
	if in.err != nil {
		return nil, in.err
	}
	return in.parts, nil
}

// An inbox keeps one receive posted for the parts of an Exchange.
type inbox[T any] struct {
	channel *ch3.Channel
	op      p2p.Op
	receive ch3.Request
	next    core.Growing[T]
	parts   map[int][]T
	err     error // the first
}

// receiveUntil takes parts until another request is complete.
func (in *inbox[T]) receiveUntil(other ch3.Request) {
	for {
		which, status, err := ch3.WaitAny(context.Background(), in.op.Call, []ch3.Request{other, in.receive})
		if which == 0 {
			in.err = cmp.Or(in.err, err)
			return
		}
		// A part that is refused has been consumed, and the other ranks still need this one.
		if in.keep(status, err); err == nil || errors.Is(err, errs.TypeMismatch) || errors.Is(err, errs.Truncated) {
			in.receive = in.channel.Irecv(&in.op)
		}
	}
}

func (in *inbox[T]) keep(status p2p.Status, err error) {
	switch {
	case status.Source < 0:
	case err != nil:
		err = fmt.Errorf("the part from rank %d: %w", status.Source, err)
	case in.next == nil:
		in.parts[status.Source] = []T{}
	default:
		in.parts[status.Source] = in.next
	}
	in.next, in.err = nil, cmp.Or(in.err, err)
}
