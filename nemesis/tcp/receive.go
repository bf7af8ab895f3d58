package tcp

import (
	"errors"
	"slices"
	"time"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/nemesis"
)

const (
	// bufferBytes is the most that one read takes, but for the rest of a long packet. It
	// holds a whole batch, after an unfinished packet that is not long.
	bufferBytes = 96 << 10

	// peekBytes is what a read into a run's place takes of the frames behind it:
	// a few small ones, and little of a next piece, which would be copied twice.
	peekBytes = 512

	// directReads is how many connections are cheaper to read than to ask about.
	directReads = 2

	// A system call takes as long as a message through shared memory. So a rank
	// with neighbours, once quietRuns polls have read nothing, looks at its
	// sockets only every quietGap.
	quietRuns, quietGap = 32, 4 * time.Microsecond
)

// A receiver is the incoming half of a conn.
type receiver struct {
	// partial is the start of a frame. Once a long packet has come in parts, this has room for
	// all of it, and the connection's reads go here so that no part is copied.
	partial []byte
	long    int   // if it is the start of a long packet, that frame's size
	piece   frame // its length is what has yet to come

	consumed, granted uint64 // credit
	low               uint64 // with less than this left, the peer gets more

	heardPing, heardGoodbye bool
}

// Poll implements nemesis.Link. If sink is a nemesis.Placer, runs are read in place.
func (l *Link) Poll(sink nemesis.Sink) bool {
	moved := l.adopt()
	moved = l.Flush() || moved
	if len(l.open) == 0 {
		return moved
	}
	for ; l.primed < len(l.open); l.primed++ { // what its handshake has read shows in no socket
		read, _ := l.read(l.open[l.primed], sink)
		moved = moved || read
	}
	sleepy := l.bell.Armed()
	if l.shared && l.emptyRuns >= quietRuns && !sleepy {
		now := hw.Now()
		if now-l.lastRead < quietGap {
			return moved
		}
		l.lastRead = now
	}
	if l.readAll(sink) {
		l.emptyRuns = 0
		return true
	}
	l.emptyRuns++
	if sleepy && !moved {
		l.watch()
	}
	return moved
}

func (l *Link) readAll(sink nemesis.Sink) (moved bool) {
	conns := l.open
	if len(conns) > directReads {
		var err error
		if conns, err = l.ready.among(conns); err != nil {
			l.cannotWatch(err)
		}
	}
	l.turn++
	for i := range conns {
		if c := conns[(l.turn+i)%len(conns)]; c.readable() {
			read, more := l.read(c, sink)
			moved = moved || read
			if !more {
				break
			}
		}
	}
	return moved
}

func (c *conn) readable() bool { return !c.broken && !c.heardGoodbye }

// read makes one system call, and delivers all that it brings. more is false if
// the sink has asked that the poll end.
func (l *Link) read(c *conn, sink nemesis.Sink) (read, more bool) {
	if l.buffer == nil {
		l.buffer = make([]byte, bufferBytes)
	}
	if c.records != nil {
		return l.readRecords(c, sink)
	}
	place, room := l.destination(c, sink)
	n, err := receiveSome(c.fd, place, room)
	if err != nil {
		l.breakOff(c, err)
	}
	return n > 0 || err != nil, n == 0 || l.deliver(c, place, n, sink)
}

// receiveSome is receive, with an error only if nothing more can ever be read.
func receiveSome(fd int, a, b []byte) (int, error) {
	switch n, err := receive(fd, a, b); {
	case n > 0:
		return n, nil
	case err == nil:
		return 0, errHungUp
	case transient(err):
		return 0, nil
	default:
		return 0, err
	}
}

// destination returns where c's next bytes go: first a run's own place, which may be nil, and then room in its buffer.
func (l *Link) destination(c *conn, sink nemesis.Sink) (place, room []byte) {
	end := bufferBytes
	if c.long > 0 {
		end = c.long + peekBytes
	}
	room = l.bufferOf(c)[len(c.partial):end]
	if c.piece.length > 0 {
		if placer, ok := sink.(nemesis.Placer); ok {
			place = placer.Place(c.rank, c.piece.Header, c.piece.length)
		}
		if place != nil {
			room = room[:peekBytes]
		}
	}
	return place, room
}

// bufferOf returns where c's frames are parsed.
func (l *Link) bufferOf(c *conn) []byte {
	if cap(c.partial) >= bufferBytes {
		return c.partial[:cap(c.partial)]
	}
	return l.buffer
}

// deliver passes on the n bytes that have been put at c's destination.
func (l *Link) deliver(c *conn, place []byte, n int, sink nemesis.Sink) (more bool) {
	more = true
	if placed := min(n, len(place)); placed > 0 {
		c.piece.length, n = c.piece.length-placed, n-placed
		more = sink.Deliver(c.rank, &c.piece.Header, place[:placed])
	}
	buffer := l.bufferOf(c)
	kept := copy(buffer, c.partial) // which costs nothing if they are one
	wanted, err := l.parse(c, buffer[:kept+n], sink)
	if err != nil {
		l.breakOff(c, err)
	}
	return more && wanted
}

// parse delivers the frames in data, and keeps an unfinished one in c.partial.
func (l *Link) parse(c *conn, data []byte, sink nemesis.Sink) (more bool, err error) {
	more, c.long = true, 0
	for len(data) > 0 {
		if n := min(c.piece.length, len(data)); n > 0 {
			more = sink.Deliver(c.rank, &c.piece.Header, data[:n]) && more
			c.piece.length, data = c.piece.length-n, data[n:]
			continue
		}
		if len(data) < frameBytes {
			break
		}
		f := &l.frame
		if err := f.decode(data); err != nil {
			return more, err
		}
		if f.kind != framePacket && f.kind != frameLong {
			if err := l.obey(c, *f); err != nil {
				return more, err
			}
			data = data[frameBytes:]
			continue
		}
		end := frameBytes + f.length
		if c.consumed+cost(f.length) > c.granted {
			return more, errors.New("it sent more than it had credit for")
		}
		if len(data) < end {
			if f.kind == frameLong {
				c.long, c.partial = end, slices.Grow(c.partial[:0], max(end+peekBytes, bufferBytes))
			}
			break
		}
		c.consumed += cost(f.length)
		more = sink.Deliver(c.rank, &f.Header, data[frameBytes:end]) && more
		data = data[end:]
	}
	c.partial = append(c.partial[:0], data...)
	l.replenish(c)
	return more, nil
}

// obey acts on a frame that is not a packet.
func (l *Link) obey(c *conn, f frame) error {
	switch {
	case f.kind == framePiece:
		c.piece = f
		l.widen(c)
	case f.kind == frameCredit:
		c.limit, c.throttled = f.Context, nemesis.Throttle(f.Tag)
	case f.kind == framePing && !c.heardPing: // a second would let the peer grow out without bound
		c.heardPing = true
		l.signal(c, frame{kind: framePong})
	case f.kind == framePong && c.pinged:
		c.pinged = false
		l.unsynced--
	case f.kind == frameGoodbye && l.parting.Load():
		c.heardGoodbye = true
	default:
		return errors.New("it sent a frame out of turn")
	}
	return nil
}
