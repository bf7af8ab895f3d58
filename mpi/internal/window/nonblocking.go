package window

import (
	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/progress"
)

// Iput starts a Put.
func (w *Window) Iput(src []byte, n, rank, at int) ch3.Request {
	return w.start(verbPut, src, n, rank, at)
}

// Iget starts a Get.
func (w *Window) Iget(dst []byte, n, rank, at int) ch3.Request {
	return w.start(verbGet, dst, n, rank, at)
}

func nonblockingCall(v verb) string {
	if v == verbGet {
		return "Iget"
	}
	return "Iput"
}

// start reaches a near part at once. For a far one it takes a place in the lane.
func (w *Window) start(v verb, buf []byte, n, rank, at int) (h ch3.Request) {
	err := w.reach(nonblockingCall(v), rank, at, n, func(s *state, p *part) error {
		switch {
		case p.lane != nil:
			h = (&nonblocking{window: s, verb: v, buf: buf, rank: rank, at: at * p.width}).start()
		case v == verbGet:
			p.get(buf, at)
		default:
			p.put(buf, at)
		}
		return nil
	})
	switch {
	case err != nil:
		return ch3.Failed(err)
	case h == ch3.Request{}:
		// Complete, but unlike the zero Request not spent, so WaitAny reports it.
		return w.channel.Isend(&p2p.Op{Rank: p2p.ProcNull})
	}
	return h
}

// A nonblocking is an Iput or an Iget on a far part, and the ch3.Owner of its request.
type nonblocking struct {
	window   *state
	verb     verb
	buf      []byte
	rank, at int
	request  ch3.Request
	asked    question // by a short Iget
}

func (op *nonblocking) lane() *lane { return op.window.parts[op.rank].lane }

func (op *nonblocking) start() ch3.Request {
	s, l := op.window, op.lane()
	s.calls.begin() // Free waits for the caller already
	s.engine.Locked(func(in ch3.Held) { op.request = in.Begin(op, "", ch3.ByHandle, false) })
	if l.join(op) {
		if op.try() {
			l.end()
		} else {
			go l.workOff(op)
		}
	}
	return op.request
}

// try sees to the operation's end, if it needs the turn no longer and no wait. The caller has the turn.
func (op *nonblocking) try() bool {
	s, l := op.window, op.lane()
	switch {
	case len(op.buf) > writePiece:
		if l.unapplied() > 0 || s.engine.Impaired() || !s.copyDirectly(op.verb, op.buf, op.rank, op.at) {
			return false
		}
		op.finish(nil)
	case l.unapplied() >= maxUnapplied:
		return false
	case op.verb == verbPut:
		l.sent.Add(costOf(op.buf))
		op.finish(s.send(op.rank, request{verb: verbPut, at: op.at}, op.buf, p2p.Buffered))
	default:
		l.sent.Add(costOf(op.buf))
		var err error
		op.asked, err = s.ask(op.rank, request{verb: verbGet, at: op.at, a: uint64(len(op.buf))}, nil, p2p.Buffered)
		if err != nil {
			op.finish(err)
			break
		}
		s.engine.Locked(func(in ch3.Held) {
			in.Start(s.channel, describe(new(p2p.Op), op.buf, op.rank, op.asked.tag, p2p.Receive), op)
		})
	}
	return true
}

// run does what try could not. The caller has the turn.
func (op *nonblocking) run() error {
	s := op.window
	if op.verb == verbGet {
		return s.read(op.rank, op.at, op.buf)
	}
	return s.write(op.rank, request{verb: verbPut, at: op.at}, op.buf)
}

func (op *nonblocking) finish(err error) {
	op.window.engine.Locked(func(ch3.Held) { op.complete(err) })
}

// complete is finish under the engine's lock.
func (op *nonblocking) complete(err error) {
	s := op.window
	s.engine.Held().Complete(op.request, p2p.NoStatus(), s.handle.explainAt(nonblockingCall(op.verb), op.rank, err))
	s.calls.end()
}

// Ended implements ch3.Sink, for a short Iget's reply.
func (op *nonblocking) Ended(_ *p2p.Op, status *p2p.Status, err error) {
	op.complete(op.window.answered(op.asked, len(op.buf), status, err))
}

// Await implements ch3.Owner.
func (op *nonblocking) Await(h ch3.Request) {
	s := op.window
	s.engine.Held().Await(h, progress.Goal{Reached: func() bool { return !h.Pending() }}, "", s.channel)
}

// NeedsGoroutine implements ch3.Owner. The lane's may be ahead of the operation.
func (*nonblocking) NeedsGoroutine() bool { return true }

// Proxy implements ch3.Owner. The operation cannot be cancelled.
func (*nonblocking) Proxy() ch3.Request { return ch3.Request{} }

// Interrupt implements ch3.Owner. No context is bound to a window.
func (*nonblocking) Interrupt(error) {}
