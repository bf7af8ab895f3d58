package window

import (
	"errors"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
)

// A server applies far origins' requests to this rank's part, in the order that
// they come. It is the sink of a standing receive, so it runs on whoever polls,
// under the engine's lock, and never waits. A request for a lock or a ledger that
// is not free takes its ticket, and waits in a goroutine while others go on.
// One that finds the guard held goes on in a goroutine too, but holds back the rest.
type server struct {
	*state
	in      ch3.Held
	buf     []byte
	spare   *[shortRequest]byte // for a short reply
	next    p2p.Op
	receive ch3.Request

	listening, again bool // listen is running; and is to post another receive

	strayed map[int]bool // origins with a refused write that no reply has reported
	leaving map[int]bool // origins that have sent verbLeave
}

// serve starts the server.
func (s *state) serve() {
	v := &server{
		state: s, in: s.engine.Held(), buf: make([]byte, requestBytes+writePiece), spare: new([shortRequest]byte),
		strayed: map[int]bool{}, leaving: map[int]bool{},
	}
	describe(&v.next, v.buf, p2p.AnySource, requestTag, p2p.Receive|p2p.Standing)
	s.engine.Locked(func(ch3.Held) {
		s.server = v
		v.listen()
	})
}

// listen posts the next receive. Requests that have come already are applied in a loop, not by recursion.
func (v *server) listen() {
	v.again = true
	if v.listening {
		return
	}
	v.listening = true
	for v.again && !v.over && v.in.Refusal(v.channel) == nil {
		v.again = false
		v.receive = v.in.Start(v.channel, &v.next, v)
	}
	v.listening = false
}

// Ended implements ch3.Sink. An error that is not the request's fault means
// that its origin has failed, or that the window or the engine has ended.
func (v *server) Ended(_ *p2p.Op, status *p2p.Status, err error) {
	from, size, r := status.Source, status.Bytes-requestBytes, &layout.Elements[request](v.buf)[0]
	switch {
	case err != nil && !errors.Is(err, errs.Truncated) && !errors.Is(err, errs.TypeMismatch):
		v.listen()
	case err != nil || size < 0 || !r.valid(size, v.own.width) || r.verb == verbUnlock && v.own.tickets[from].Load() <= 0:
		cause := errs.New(errs.Aborted, "rank %d sent a window a request that makes no sense; memory is corrupt", v.handle.members[from])
		v.helpers.Go(func() { v.engine.Fail(cause) })
	case v.apply(from, r, v.buf[requestBytes:][:size]):
		v.listen()
	}
}

// apply reports whether the server may go on to the next request. If not, a goroutine will see to that.
func (v *server) apply(from int, r *request, data []byte) bool {
	s, own := v.state, v.own
	mem, inside := v.target(r, data)
	switch {
	case r.verb == verbGet:
		own.fence() // or the read could pass an earlier Put
		if len(mem) > shortRead {
			v.in.Start(v.channel, describe(new(p2p.Op), mem, from, r.tag, 0), (*borrowed)(nil))
		} else {
			v.sendCopy(mem, from, r.tag)
		}
	case !inside && r.verb <= verbAccumulate:
		v.strayed[from] = true
	case !inside:
		v.reply(from, r.tag, 0, errOutside)
	case r.verb == verbPut:
		copy(mem, data)
		own.mark()
	case r.verb == verbAccumulate:
		if rest := s.tryAccumulate(own, r, data); len(rest) > 0 {
			v.later(func() error { return s.accumulate(own, r, rest) }, func(error) { v.listen() })
			return false
		}
	case r.verb == verbFetchAdd || r.verb == verbSwap:
		return v.fetch(from, r)
	default:
		copy(mem, data)
		v.synchronize(from, *r)
	}
	return true
}

// target returns the bytes that a request touches, if the part has them.
func (v *server) target(r *request, data []byte) ([]byte, bool) {
	mem, n := v.own.mem, uint64(len(data))
	switch r.verb {
	case verbGet:
		n = r.a
	case verbFetchAdd, verbSwap:
		n = uint64(v.own.width)
	}
	if uint(r.at) > uint(len(mem)) || n > uint64(len(mem)-r.at) {
		return nil, false
	}
	return mem[r.at:][:n], true
}

// fetch is apply for a verbFetchAdd or a verbSwap.
func (v *server) fetch(from int, r *request) bool {
	if v.own.tryAtomically(func() { r.a = v.own.fetch(r) }) {
		v.reply(from, r.tag, r.a, nil)
		return true
	}
	v.later(func() error { return v.atomically(v.own, func() { r.a = v.own.fetch(r) }) }, func(err error) {
		v.reply(from, r.tag, r.a, err)
		v.listen()
	})
	return false
}

// synchronize is apply for the requests that concern the control block, or nothing.
func (v *server) synchronize(from int, r request) {
	s, own := v.state, v.own
	var wait func() error
	var err error
	switch r.verb {
	case verbLeave:
		v.leaving[from] = true
		v.in.Loop().Kick()
	case verbUnlock:
		s.unlockNear(own, from, r.mode)
	case verbLock:
		if ticket := own.askLock(from, r.mode); !own.control.lock.grants(r.mode, ticket) {
			wait = func() error { return s.awaitLock(own, from, r.mode, ticket) }
		}
	case verbNotify:
		if ticket := own.control.ledger.draw(); own.control.ledger.hasRoom(ticket) {
			err = s.post(own, ticket, from, r.a) // with room it does not wait
		} else {
			wait = func() error { return s.post(own, ticket, from, r.a) }
		}
	}
	if tag := r.tag; wait != nil {
		v.later(wait, func(err error) { v.reply(from, tag, 0, err) })
	} else {
		v.reply(from, tag, 0, err)
	}
}

// later runs wait in a goroutine, and then done under the engine's lock.
func (v *server) later(wait func() error, done func(error)) {
	v.helpers.Go(func() {
		err := wait()
		v.engine.Locked(func(ch3.Held) { done(err) })
	})
}

func (v *server) reply(to int, tag int32, value uint64, err error) {
	if len(v.strayed) > 0 && v.strayed[to] {
		delete(v.strayed, to)
		err = errOutside
	}
	v.sendCopy(layout.BytesOf(&reply{value, refusalOf(err)}), to, tag)
}

// sendCopy sends mem as it is now. The send fails only if nobody waits for it any more.
func (v *server) sendCopy(mem []byte, to int, tag int32) {
	copied := v.spare[:]
	if len(mem) > len(copied) {
		block := scratch.Get(len(mem))
		copy(block.Bytes, mem)
		if v.in.Start(v.channel, describe(new(p2p.Op), block.Bytes, to, tag, 0), (*borrowed)(block)) == (ch3.Request{}) {
			block.Put()
		}
		return
	}
	if v.in.Start(v.channel, describe(new(p2p.Op), copied[:copy(copied, mem)], to, tag, 0), (*borrowed)(nil)).Pending() {
		v.spare = new([shortRequest]byte)
	}
}

// borrowed is the memory of a reply, if that has any of its own, as the sink of its send.
type borrowed scratch.Block

// Ended implements ch3.Sink.
func (b *borrowed) Ended(*p2p.Op, *p2p.Status, error) {
	if b != nil {
		(*scratch.Block)(b).Put()
	}
}
