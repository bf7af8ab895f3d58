package tcp

import "github.com/nempi/nempi/nemesis"

// A request to throttle queues behind whatever the kernel holds, and a rank that
// only sends would never read it. So packets also spend credit, which their
// receiver grants as it delivers them; each grant says whether to throttle. That
// bounds what is on its way, as the size of a ring does in shared memory. The runs of Stream
// are free, since their receiver has asked for them.
const (
	// allWindows is shared among a rank's connections. It fits in the room that
	// the layer above leaves when it throttles.
	allWindows = 3 << 20

	// minWindow is a pair's credit at the start, and holds three of the longest packets.
	minWindow = 128 << 10
)

// packetOverhead covers the record of an unexpected message, and the least room for its payload.
const packetOverhead = 272

// cost is no less than what a packet of n bytes takes while it waits for its receive,
// where its payload is rounded up to a power of two.
func cost(n int) uint64 { return packetOverhead + 2*uint64(n) }

// window is c's fair share of allWindows, as far as the others have left it.
func (l *Link) window(c *conn) uint64 {
	free := allWindows
	for _, other := range l.open {
		if other != c {
			free -= int(other.granted - other.consumed)
		}
	}
	return uint64(max(min(free, allWindows/(len(l.open)+1)), minWindow))
}

// grant tells a peer how much it may send, and whether to throttle.
func (l *Link) grant(c *conn) { l.signal(c, l.raise(c)) }

// raise opens c's window, and returns the frame that says so.
func (l *Link) raise(c *conn) frame {
	window := l.window(c)
	c.granted, c.low = max(c.granted, c.consumed+window), window/2
	f := frame{kind: frameCredit}
	f.Context = c.granted
	f.Tag = int32(l.throttle)
	return f
}

// replenish grants more once half a window has been delivered.
func (l *Link) replenish(c *conn) {
	if c.granted-c.consumed < c.low {
		l.grant(c)
	}
}

// grantEarly adds a grant to a write that is about to be made, once a quarter of a window has
// been delivered. Long packets use one up so fast that a write for each grant would slow them.
func (l *Link) grantEarly(c *conn) {
	if c.granted-c.consumed < c.low+c.low/2 {
		c.append(l.raise(c), 0)
	}
}

// widen gives a peer that sends runs its whole share, if it has had no grant yet. Runs spend
// next to nothing, so it would be long before it had the credit to send a long packet in their place.
func (l *Link) widen(c *conn) {
	if c.granted == minWindow {
		l.grant(c)
	}
}

// Throttle implements nemesis.Link.
func (l *Link) Throttle(level nemesis.Throttle) {
	l.throttle = level
	for _, c := range l.open {
		l.grant(c)
	}
}

// Throttled implements nemesis.Link.
func (l *Link) Throttled(to int) nemesis.Throttle {
	c := l.recent
	if c == nil || c.rank != to {
		c = l.conns[to]
	}
	if c == nil {
		return 0
	}
	return c.throttled
}
