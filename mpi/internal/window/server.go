package window

import (
	"errors"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/layout"
)

// A server applies far origins' requests to this rank's part, in the order that
// they come. It never waits for an origin: what cannot be answered yet takes its
// ticket, and waits in a goroutine, of which there is one for each blocked call.
type server struct {
	*state
	strayed map[int]bool // origins with a refused write that no reply has reported
}

// serve runs until this rank stops it, or the job fails.
func (s *state) serve() {
	v := server{s, map[int]bool{}}
	buf := make([]byte, requestBytes+writePiece)
	op := receiving(buf, p2p.AnySource, requestTag)
	op.Mode |= p2p.Standing
	for {
		var status p2p.Status
		if s.channel.Recv(op, &status) != nil {
			return
		}
		r := layout.Elements[request](buf)[0]
		if r.verb == verbStop {
			return
		}
		v.apply(status.Source, r, buf[requestBytes:status.Bytes])
	}
}

func (v *server) apply(from int, r request, data []byte) {
	mem, ok := v.target(r, data)
	switch {
	case r.verb == verbGet:
		if len(mem) > shortRead {
			_ = v.channel.Detach(sending(mem, from, int(r.tag))) // a refusal ends the server's next receive too
		} else {
			v.sendCopy(mem, from, r.tag)
		}
	case r.verb != verbPut && r.verb != verbAccumulate:
		answer := reply{outside: !ok || v.strayed[from]}
		delete(v.strayed, from)
		if !ok || v.decide(from, r, mem, data, &answer) {
			v.sendCopy(layout.BytesOf(&answer), from, r.tag)
		}
	case !ok:
		v.strayed[from] = true
	case r.verb == verbPut:
		copy(mem, data)
	default:
		accumulate(mem, data, v.own.width, r.class, r.op)
	}
}

// target returns the bytes that a request touches, if the part has them.
func (v *server) target(r request, data []byte) ([]byte, bool) {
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

// decide applies a request that has a reply, and reports whether that is ready.
func (v *server) decide(from int, r request, mem, data []byte, answer *reply) bool {
	s, own := v.state, v.own
	switch r.verb {
	case verbFetchAdd:
		answer.value = cellAt(mem, own.width).add(r.a)
	case verbSwap:
		if cellAt(mem, own.width).compareAndSwap(r.a, r.b) {
			answer.value = 1
		}
	case verbUnlock:
		_ = s.giveBack(s.handle.rank, r.mode) // only a far one can fail
	case verbLock:
		if ticket := own.control.lock.ask(r.mode); !own.control.lock.grants(r.mode, ticket) {
			s.answerAfter(from, r.tag, *answer, func() error { return s.awaitLock(own, r.mode, ticket) })
			return false
		}
	case verbNotify:
		copy(mem, data)
		ticket := own.control.ledger.draw()
		if !own.control.ledger.hasRoom(ticket) {
			s.answerAfter(from, r.tag, *answer, func() error { return s.post(own, ticket, from, r.a) })
			return false
		}
		_ = s.post(own, ticket, from, r.a) // with room it cannot fail
	}
	return true
}

// answerAfter replies once wait has returned, unless the job has failed.
func (s *state) answerAfter(to int, tag int32, answer reply, wait func() error) {
	s.serving.Go(func() {
		err := wait()
		if answer.closing = errors.Is(err, errClosing); err == nil || answer.closing {
			s.sendCopy(layout.BytesOf(&answer), to, tag)
		}
	})
}

// sendCopy sends mem as it is now, and does not wait.
func (s *state) sendCopy(mem []byte, to int, tag int32) {
	op := sending(mem, to, int(tag))
	op.Mode = p2p.Buffered
	_ = s.channel.Detach(op) // a refusal ends the server's next receive too
}
