package ch3

import "github.com/nempi/nempi/internal/layout"

// bounceBytes fits a core's first cache.
const bounceBytes = 16 << 10

// sendToSelf follows the same rules as any send, so that a program behaves
// alike on one rank and on many: a short message is kept, and a long one waits.
func (e *Engine) sendToSelf(s *request) {
	env := s.envelope()
	if r := e.posted.take(env.key); r != nil {
		e.copyToSelf(r, s)
		return
	}
	if s.mayGoEagerly() && !e.unexpected.throttled {
		m := e.unexpected.newMessage(&env, env.size)
		m.offer.from = int32(e.place.Rank)
		s.op.Buf.Pack(m.data, 0)
		e.keep(m)
		s.peer.count(wayEager, env.size)
		e.complete(s)
		return
	}
	m := e.unexpected.newMessage(&env, 0)
	m.offer.from = int32(e.place.Rank)
	m.own, s.message, s.stage = s, m, stageOwn
	e.keep(m)
}

// copyToSelf completes a receive and the send of this rank that it has matched.
func (e *Engine) copyToSelf(r, s *request) {
	env := s.envelope()
	n := e.admit(r, &env)
	e.copyBetween(&r.op.Buf, &s.op.Buf, n)
	s.peer.count(wayEager, env.size)
	s.message = nil
	e.complete(r)
	e.complete(s)
}

func (e *Engine) copyBetween(dst, src *layout.Buffer, n int) {
	if mem, dense := src.Contiguous(); dense {
		dst.Unpack(mem[:n], 0)
		return
	}
	if mem, dense := dst.Contiguous(); dense {
		src.Pack(mem[:n], 0)
		return
	}
	for at := 0; at < n; at += bounceBytes {
		piece := e.bounceBuffer(n - at)
		src.Pack(piece, at)
		dst.Unpack(piece, at)
	}
}

// bounceBuffer returns room for n bytes, or for bounceBytes if that is fewer.
func (e *Engine) bounceBuffer(n int) []byte {
	if e.bounce == nil {
		e.bounce = make([]byte, bounceBytes)
	}
	return e.bounce[:min(bounceBytes, n)]
}
