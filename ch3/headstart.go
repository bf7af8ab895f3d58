package ch3

import (
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/nemesis"
)

// A message that fits in a copy buffer gets a head start: its sender takes a
// free buffer and packs it right behind the RTS, which says so. If a receive is
// waiting, the bytes are used, and the CTS only tells the sender that it is
// done. That takes two hops off the path. If not, the receiver throws the bytes
// away to free the buffer, and the rendezvous goes on as any other.

// headStartPause is how many messages go without a head start after one was
// wasted, so that a receiver that is always late costs few extra copies.
const headStartPause = 8

// A headStart is the receiver's state for one. A sender has at most one at a time.
type headStart struct {
	left int      // bytes that are not yet unpacked or thrown away
	into *request // nil if they are to be thrown away
}

// claimHeadStart takes a buffer for a send whose RTS is about to leave, if it
// should have one: behind another rendezvous it would only be in the way. The
// caller must then pack the whole message.
func (e *Engine) claimHeadStart(r *request) bool {
	p, size := r.peer, r.op.Buf.Size()
	if size <= nemesis.MaxPayload || size >= lmt.MinDirect || p.offered > 0 || e.neighbour(p) == nil {
		return false
	}
	if p.headStartPause > 0 {
		p.headStartPause--
		return false
	}
	r.ahead = p.large.AcquireEmpty(e.mayLend(p))
	return r.ahead
}

// onHeadStart notes that an RTS has its bytes behind it.
func (e *Engine) onHeadStart(p *peer, size int) (sound bool) {
	if p.headStart.left > 0 || size == 0 || e.neighbour(p) == nil {
		return false
	}
	p.headStart.left = size
	e.inbound++
	return true
}

// useHeadStart gives those bytes to r, which has just matched all of them.
func (e *Engine) useHeadStart(r *request) {
	r.stage, r.way, r.peer.headStart.into = stageFilling, wayPipeline, r
	e.sendControl(r.peer, nemesis.Header{Kind: kindCTS, Context: uint64(r.remoteID), Tag: int32(wayPipeline), Count: flagAhead}, words{})
}

// headStartPiece takes the next bytes of p's head start, and reports whether they were the last.
func (e *Engine) headStartPiece(p *peer, data []byte) bool {
	h := &p.headStart
	for h.left == 0 { // the RTS came first, but after this round had looked for packets
		if e.shm.Poll((*driver)(e)); e.failure != nil {
			return false
		}
	}
	if h.into != nil {
		e.fill(h.into, data)
	}
	if h.left -= len(data); h.left > 0 {
		return false
	}
	h.into = nil
	e.inbound--
	return true
}
