package ch3

import (
	"slices"
	"time"

	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/nemesis"
)

// A peer is this rank's state towards one rank of the job. Each has its own
// queues, so that one which takes nothing holds up no other.
type peer struct {
	rank   int
	link   nemesis.Link        // nil for this rank itself
	far    nemesis.Streamer    // the same link, if it is on another host
	writer *nemesis.RingWriter // set once packets to it go by a ring
	large  *lmt.Neighbour      // made by the first rendezvous

	// What waits for room on the link, in the order in which it gets some.
	control  []control
	backlog  list[request] // sends whose envelope has not left
	outbound list[request] // sends that are clear to go through the pipeline or as packets
	listed   bool          // in Engine.busy

	matched  list[request] // receives that wait for their turn to answer CTS
	cleared  int           // receives that have answered, and are not complete
	lastDone time.Duration // when the last timed one completed

	headStart      headStart // of its message to this rank
	headStartPause int       // sends to it that are still to go without one

	offered   int     // sends to it whose RTS has left, and that are not complete
	sending   int     // sends that it has cleared, and that are not complete
	lastAsked lmt.Way // in its last CTS

	sent        [ways]diag.Flow
	sentClosing int64 // how many of the eager messages were Close's own

	note *note // for its next message
}

// A control is a packet that has no place in the order of messages.
type control struct {
	header nemesis.Header
	words  words
}

func (e *Engine) peer(rank int32) *peer {
	if e.peers[rank] == nil {
		p := &peer{rank: int(rank)}
		if _, near := e.place.LocalRank(p.rank); !near {
			p.link, p.far = e.network, e.network
		} else if p.rank != e.place.Rank {
			p.link = e.shm
		}
		e.peers[rank] = p
	}
	return e.peers[rank]
}

// neighbour returns p's state for large messages, or nil if it is on another host.
func (e *Engine) neighbour(p *peer) *lmt.Neighbour {
	if p.large == nil {
		if local, near := e.place.LocalRank(p.rank); near {
			p.large = e.mover.Neighbour(local)
		}
	}
	return p.large
}

func (p *peer) count(w way, size int) {
	p.sent[w].Messages++
	p.sent[w].Bytes += int64(size)
}

func (p *peer) total() (sum diag.Flow) {
	for _, flow := range p.sent {
		sum.Add(flow)
	}
	return sum
}

func (p *peer) putWords(h nemesis.Header, w words) bool {
	payload, ok := p.link.Reserve(p.rank, wordsBytes)
	if ok {
		w.encode(payload)
		p.link.Commit(p.rank, h)
	}
	return ok
}

// sendControl sends a packet now, or before anything else that waits.
func (e *Engine) sendControl(p *peer, h nemesis.Header, w words) {
	if len(p.control) > 0 || !p.putWords(h, w) {
		p.control = append(p.control, control{h, w})
		e.markBusy(p)
	}
}

func (e *Engine) markBusy(p *peer) {
	if !p.listed {
		p.listed = true
		e.busy = append(e.busy, p)
	}
	e.loop.Kick()
}

// flushAll sends what there is room for, and reports whether anything left.
func (e *Engine) flushAll() bool {
	moved, kept := false, 0
	for _, p := range e.busy {
		moved = e.flush(p) || moved
		if p.listed = len(p.control) > 0 || !p.backlog.empty() || !p.outbound.empty(); p.listed {
			e.busy[kept] = p
			kept++
		}
	}
	e.busy = e.busy[:kept]
	return moved
}

func (e *Engine) flush(p *peer) bool {
	sent := 0
	for sent < len(p.control) && p.putWords(p.control[sent].header, p.control[sent].words) {
		sent++
	}
	p.control = slices.Delete(p.control, 0, sent)
	if len(p.control) > 0 {
		// They may be waiting behind a piece that is half written.
		return p.far != nil && e.flushOutbound(p) || sent > 0
	}
	moved := e.flushBacklog(p) || sent > 0
	return e.flushOutbound(p) || moved
}
