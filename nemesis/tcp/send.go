package tcp

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/nemesis"
)

const (
	// promptWrites is how many packets to one peer are each written at once,
	// with no poll between them. More than that is a stream, which gains more
	// from sharing system calls than it loses by waiting.
	promptWrites = 3

	// corkBytes is where a batch has repaid its system call, and is written.
	corkBytes = 60 << 10

	// maxUnwritten bounds what waits for a socket that is full, or not yet there.
	maxUnwritten = 128 << 10
)

// A sender is the outgoing half of a conn.
type sender struct {
	out      []byte // frames that the kernel has not taken
	reserved int    // the payload between Reserve and Commit
	listed   bool   // in Link.unwritten
	full     bool   // the kernel took only part of the last write

	// While a piece is half written, the rest of it lies in the caller's memory,
	// and belongs after the first ahead bytes of out.
	owed, ahead int

	epoch  uint64 // when writes was last zero
	writes int

	spent, limit uint64 // credit
	throttled    nemesis.Throttle

	pinged, saidGoodbye bool
	unwritable          bool // the connection has failed, or the peer is forgotten
	forgotten           bool
}

// Reserve implements nemesis.Link.
func (l *Link) Reserve(to, n int) ([]byte, bool) {
	c := l.conn(to)
	if c.spent+cost(n) > c.limit || len(c.out) >= maxUnwritten {
		return nil, false
	}
	return c.reserve(n), true
}

// reserve returns room for a payload, after that for its frame's header.
func (c *conn) reserve(n int) []byte {
	c.out, c.reserved = slices.Grow(c.out, frameBytes+n), n
	at := len(c.out) + frameBytes
	return c.out[at : at+n : at+n]
}

// Commit implements nemesis.Link. A packet that it holds back leaves at the next
// Poll or Flush.
func (l *Link) Commit(to int, h nemesis.Header) {
	c := l.conn(to)
	c.spent += cost(c.reserved)
	c.append(frame{h, c.reserved, framePacket}, c.reserved)
	if c.epoch != l.epoch {
		c.epoch, c.writes = l.epoch, 0
	}
	c.writes++
	if !c.full && (c.writes <= promptWrites || len(c.out) >= corkBytes) {
		l.write(c, nil)
	}
	l.remember(c)
}

// ReserveLong implements nemesis.Streamer.
func (l *Link) ReserveLong(to, n, tail int) ([]byte, bool) {
	c := l.conn(to)
	if c.fd < 0 || c.unwritable || c.full || c.owed > 0 || c.spent+cost(n+tail) > c.limit {
		return nil, false
	}
	l.grantEarly(c)
	return c.reserve(n), true
}

// CommitLong implements nemesis.Streamer. It copies only as much of the tail as the kernel does not take.
func (l *Link) CommitLong(to int, h nemesis.Header, tail []byte) {
	c := l.conn(to)
	length := c.reserved + len(tail)
	c.spent += cost(length)
	c.append(frame{h, length, frameLong}, c.reserved)
	c.owed, c.ahead = len(tail), len(c.out)
	l.write(c, tail)
	c.out, c.owed = append(c.out, tail[len(tail)-c.owed:]...), 0
	l.remember(c)
}

// append adds a frame to out, with the n bytes that already lie after it.
func (c *conn) append(f frame, n int) {
	at := len(c.out)
	c.out = slices.Grow(c.out, frameBytes+n)[:at+frameBytes+n]
	f.encode(c.out[at:])
}

// signal sends a frame of the link's own.
func (l *Link) signal(c *conn, f frame) {
	if c.saidGoodbye {
		return
	}
	c.append(f, 0)
	l.write(c, nil)
	l.remember(c)
}

// remember leaves c's unwritten bytes to the poller, which may be asleep.
func (l *Link) remember(c *conn) {
	if len(c.out) > 0 && !c.listed {
		c.listed = true
		l.unwritten = append(l.unwritten, c)
		l.bell.Ring()
	}
}

// Stream implements nemesis.Streamer.
func (l *Link) Stream(to int, h nemesis.Header, data []byte) int {
	c := l.conn(to)
	if c.owed == 0 {
		c.owed = min(len(data), maxPiece)
		c.append(frame{h, c.owed, framePiece}, 0)
		c.ahead = len(c.out)
	}
	owed := c.owed
	l.write(c, data[:owed])
	if c.owed == 0 && len(c.out) > 0 {
		l.write(c, nil)
	}
	l.remember(c)
	return owed - c.owed
}

// write gives the kernel all that may go now, and reports whether it took any.
// piece is what is owed, or nil.
func (l *Link) write(c *conn, piece []byte) bool {
	if c.forgotten {
		c.dropUnwritten()
	}
	front := c.out
	if c.owed > 0 {
		front = c.out[:c.ahead]
	}
	if c.fd < 0 || c.unwritable || len(front)+len(piece) == 0 {
		return false
	}
	n, err := c.transmit(front, piece)
	if err != nil && !transient(err) {
		c.unwritable = true // what the peer wrote before it died can still be read
		l.losePeer(c.rank, c.loss(err))
		return false
	}
	wasFull := c.full
	c.full = n < len(front)+len(piece)
	if c.full && !wasFull {
		l.bell.Ring() // the watcher does not know to look for room
	}
	buffered := min(n, len(front))
	if buffered > 0 {
		c.out = c.out[:copy(c.out, c.out[buffered:])]
	}
	if c.owed > 0 {
		c.ahead, c.owed = c.ahead-buffered, c.owed-(n-buffered)
	}
	return n > 0
}

// transmit writes a and then b, and returns how many bytes it is done with.
func (s *socket) transmit(a, b []byte) (int, error) {
	if s.records != nil {
		return s.records.transmit(s.fd, a, b)
	}
	n, err := transmit(s.fd, a, b)
	return max(n, 0), err
}

func (s *sender) dropUnwritten() { s.out, s.ahead, s.full = s.out[:0], 0, false }

func transient(err error) bool {
	return errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) || errors.Is(err, unix.ENOBUFS)
}

// Flush writes the packets that were held back, as far as the kernel takes them,
// and reports whether anything has changed.
func (l *Link) Flush() (moved bool) {
	l.epoch++
	if len(l.unwritten) == 0 {
		return false
	}
	l.unwritten = slices.DeleteFunc(l.unwritten, func(c *conn) bool {
		moved = l.write(c, nil) || moved
		c.listed = len(c.out) > 0
		moved = moved || !c.listed // even if an earlier write emptied it, as the caller may await Unfinished
		return !c.listed
	})
	return moved
}

// Drain is Flush for a rank that no longer polls, and reports whether all has reached
// the living peers' hosts. Until then an exit may lose it: unread bytes make the kernel
// reset a connection, and drop what it still holds for the peer.
func (l *Link) Drain() bool {
	if l.stopping.Err() != nil {
		return true
	}
	l.adopt()
	l.Flush()
	inFlight := func(c *conn) bool { return !c.unwritable && unacknowledged(c.fd) && !hungUp(c.fd) }
	return !l.Unfinished() && !slices.ContainsFunc(l.open, inFlight)
}

// Unfinished implements nemesis.Link.
func (l *Link) Unfinished() bool { return len(l.unwritten) > 0 }
