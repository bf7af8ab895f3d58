package ch3

import (
	"time"

	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/list"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/nemesis"
)

// A peer is this rank's state towards one rank of the job. Each has its own
// queues, so that one which takes nothing holds up no other.
type peer struct {
	rank     int
	link     nemesis.Link     // nil for this rank itself
	streamer nemesis.Streamer // the same link, if it is one
	large    *lmt.Neighbour   // nil unless it shares this host

	// What waits for room on the link, in the order in which it gets some.
	control []control
	backlog list.List[request] // sends whose envelope has not left
	packing list.List[request] // sends that are clear to go through the pipeline or as packets
	listed  bool               // in Engine.busy

	presence

	// As its sender.
	rendezvous     int          // sends whose RTS has left, and that are not complete
	sending        int          // those of them that it has cleared
	lastAsked      lmt.Way      // in its last CTS
	sharedAsked    [2]bool      // it last asked for a shared copy of a message from the heap; from an arena
	headStartPause int          // sends that are still to go without a head start
	noted          *packet.Note // the last one sent
	sent           [lmt.Ways]diag.Flow

	// As its receiver.
	matched     list.List[request]     // receives that wait for their turn to send a CTS
	matchedByID map[packet.ID]*request // the same; nil until one is first sought
	cleared     []*request             // those that have had their turn, and are not complete
	lastDone    time.Duration          // when the last timed one completed
	headStart   lmt.Inflow             // it has at most one at a time
	headStartOf *request               // nil if that is to be thrown away
	note        *packet.Note           // on its next message
}

// A control is a packet that has no place in the order of messages.
type control struct {
	kind, length uint8
	payload      [96]byte // a CTS and a grid
}

func (e *Engine) peer(rank int32) *peer {
	if p := e.peers[rank]; p != nil {
		return p
	}
	return e.newPeer(int(rank))
}

func (e *Engine) newPeer(rank int) *peer {
	p := &peer{rank: rank}
	if local, near := e.place.LocalRank(rank); !near {
		p.link, p.streamer = e.network, e.network
	} else if rank != e.place.Rank {
		p.link, p.large, p.sharedAsked[1] = e.shm, e.mover.Neighbour(local), true
	}
	e.peers[rank] = p
	return p
}

// joinLine has a receive that has matched wait for its turn to send a CTS.
func (p *peer) joinLine(r *request) {
	p.matched.Push(&r.node)
	if p.matchedByID != nil {
		p.matchedByID[r.remoteID] = r
	}
}

func (p *peer) leaveLine(r *request) {
	p.matched.Remove(&r.node)
	delete(p.matchedByID, r.remoteID)
}

// count notes a message that has been sent. Those of Close are not the program's.
func (c *Channel) count(p *peer, way lmt.Way, size int) {
	if c.context != closingContext {
		p.sent[way].Count(size)
	}
}

// put sends a packet that has no envelope, if there is room.
func (p *peer) put(kind uint8, payload []byte) bool {
	room, ok := p.link.Reserve(p.rank, len(payload))
	if ok {
		copy(room, payload)
		p.link.Commit(p.rank, nemesis.Header{Kind: kind})
	}
	return ok
}

// sendNote sends a message's note, if it has one that has not gone, and reports whether the message may follow.
func (p *peer) sendNote(f Follower) bool {
	note := f.Note()
	if note != nil && note != p.noted && !p.put(packet.KindNote, layout.BytesOf(note)) {
		return false
	}
	p.noted = note
	return true
}

// sendControl sends a packet now, or before anything else that waits.
func (e *Engine) sendControl(p *peer, kind uint8, payload []byte) {
	if p.failed || e.absences.parted {
		return
	}
	if len(p.control) > 0 || !p.put(kind, payload) {
		c := control{kind: kind, length: uint8(len(payload))}
		copy(c.payload[:len(payload)], payload)
		p.control = append(p.control, c)
		e.markBusy(p)
	}
}

func (e *Engine) markBusy(p *peer) {
	if !p.listed {
		p.listed = true
		e.busy = append(e.busy, p)
	}
	e.loop.Kick()
	e.loop.EnsureProgress()
}

// flushAll sends what there is room for, and reports whether anything left.
func (e *Engine) flushAll() bool {
	moved, kept := false, 0
	for _, p := range e.busy {
		moved = e.flush(p) || moved
		p.listed = len(p.control) > 0 || !p.backlog.Empty() || !p.packing.Empty() || p.owed
		if p.listed {
			e.busy[kept] = p
			kept++
		}
	}
	e.busy = e.busy[:kept]
	return moved
}

func (e *Engine) flush(p *peer) (moved bool) {
	for i := range p.control {
		if c := &p.control[i]; !p.put(c.kind, c.payload[:c.length]) {
			p.control = p.control[i:]
			// They may be waiting behind a piece that is half written.
			return p.streamer != nil && e.pack(p) || moved
		}
		moved = true
	}
	p.control = p.control[:0]
	moved = e.flushBacklog(p) || moved
	moved = e.answerAsk(p) || moved
	return e.pack(p) || moved
}
