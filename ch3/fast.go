package ch3

import (
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/nemesis"
)

// The fast paths in this file move a short message between a slice and a ring,
// with no request, index or interface call. Each does all of its job or nothing,
// accepts any rank and tag, and lets no buffer escape. When one returns false,
// Start or Do has the general path and the errors.

const (
	// fast pathSpins is a few round trips between distant cores. While it
	// spins, the rank looks at one ring and nothing else.
	shortcutSpins = 100

	// fast pathYields replaces it on an oversubscribed host: a few turns of every rank.
	shortcutYields = 10

	// holdSpins is about one such turn. It bounds how long a rank on an oversubscribed
	// host keeps its core while it waits for ranks on other cores.
	holdSpins = 300

	// fast pathsPerPoll makes one receive in so many take the general path, so
	// that a rank which always finds its message still serves the others.
	shortcutsPerPoll = 128
)

// TrySend sends data, which is count elements of elem, if it can go at once.
func (c *Channel) TrySend(data []byte, elem *layout.Type, count, to, tag int) bool {
	e := c.engine
	e.loop.Lock()
	sent := c.put(data, elem, count, to, tag)
	e.loop.Unlock()
	return sent
}

// TryIsend is TrySend that returns a complete request.
func (c *Channel) TryIsend(data []byte, elem *layout.Type, count, to, tag int) (Request, bool) {
	var handle Request
	if raceBuild { // the request needs a loan
		return handle, false
	}
	e := c.engine
	e.loop.Lock()
	sent := c.put(data, elem, count, to, tag)
	if sent {
		r := e.takeRequest()
		r.done, r.status = true, NoStatus()
		handle = r.handle()
	}
	e.loop.Unlock()
	return handle, sent
}

func (c *Channel) put(data []byte, elem *layout.Type, count, to, tag int) bool {
	e := c.engine
	if uint(to) >= uint(len(c.members)) || uint(tag) > MaxTag || len(data) > eagerLimit || c.closed || e.detour {
		return false
	}
	p := e.peers[c.members[to]]
	if p == nil || p.writer == nil || !p.backlog.empty() {
		return false
	}
	h := nemesis.Header{
		Context: c.context, Sig: uint64(elem.Sig()), Source: c.rank, Tag: int32(tag),
		Count: uint16(min(count, len(data))), Kind: kindEager,
	}
	if !p.writer.Put(&h, data) {
		return false
	}
	p.count(wayEager, len(data))
	return true
}

// TryIrecv starts a receive into dst, a slice of elem, from one rank with one
// tag. Unlike the others it keeps its buffer; it saves only the copying of an Op.
func (c *Channel) TryIrecv(call string, dst []byte, elem *layout.Type, from, tag int) (Request, bool) {
	if raceBuild || uint(from) >= uint(len(c.members)) || uint(tag) > MaxTag {
		return Request{}, false
	}
	e := c.engine
	e.loop.Lock()
	if c.closed || e.detour {
		e.loop.Unlock()
		return Request{}, false
	}
	e.pending++
	r := e.takeRequest()
	r.channel, r.op.Call, r.op.Rank, r.op.Tag, r.op.Mode = c, call, from, tag, Receive
	r.op.Buf.SetDense(dst, elem)
	e.startReceive(r, key{c.context, int32(from), int32(tag)})
	handle := r.handle()
	if r.done {
		e.leave()
	} else {
		e.loop.Tend()
		e.loop.Unlock()
	}
	return handle, true
}

// TryRecv receives into dst, a slice of elem, if the next packet from that rank
// comes within moments, is the message asked for, and has at least atLeast
// bytes. It returns the number of bytes.
func (c *Channel) TryRecv(dst []byte, elem *layout.Type, atLeast, from, tag int) (int, bool) {
	if uint(from) >= uint(len(c.members)) || uint(tag) > MaxTag {
		return 0, false
	}
	e := c.engine
	e.loop.Lock()
	n := -1
	if reader := c.awaitRing(from, tag); reader != nil {
		var h nemesis.Header
		payload := reader.Peek(&h)
		if h.Kind == kindEager && h.Context == c.context && int(h.Tag) == tag &&
			len(payload) <= len(dst) && len(payload) >= atLeast && elem.Accepts(layout.Sig(h.Sig), len(payload)) {
			n = len(payload)
			hw.Copy(dst, payload)
			reader.Next(n)
			e.received++
			e.bytesReceived += int64(n)
		}
	}
	e.loop.Unlock()
	return n, n >= 0
}

// awaitRing returns the ring that firstInLine does, once it has a packet.
func (c *Channel) awaitRing(from, tag int) *nemesis.RingReader {
	e := c.engine
	e.shortcuts++
	reader := c.firstInLine(from, tag)
	for spent, held := 0, 0; reader != nil && !reader.Ready(); {
		switch {
		case spent >= shortcutSpins || !e.loop.Alone():
			return nil
		case e.loop.MaySpin():
			spent++
			hw.Pause()
		case e.pending > 0:
			return nil
		case held < holdSpins && e.loop.Feeds(reader.Sender()):
			held++
			hw.Pause()
		default:
			spent += shortcutSpins / shortcutYields
			e.loop.Unlock()
			e.loop.Breathe()
			e.loop.Lock()
			reader = c.firstInLine(from, tag)
		}
	}
	return reader
}

// firstInLine returns the ring from a rank, provided that a receive posted now
// would get its next message with that tag, and that no transfer needs polling.
func (c *Channel) firstInLine(from, tag int) *nemesis.RingReader {
	e := c.engine
	reader := e.shm.Reader(int(c.members[from]))
	if reader == nil || c.closed || e.detour || len(e.busy) > 0 || e.inbound > 0 ||
		!e.pushing.empty() || e.shortcuts%shortcutsPerPoll == 0 {
		return nil
	}
	if e.posted.count > 0 || e.unexpected.count > 0 {
		k := key{c.context, int32(from), int32(tag)}
		if e.posted.find(k) != nil || e.unexpected.find(k) != nil {
			return nil
		}
	}
	return reader
}
