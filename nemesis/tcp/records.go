package tcp

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/nosignal"
	"github.com/nempi/nempi/nemesis"
)

// sealBytes is how much is encrypted for one system call. It repays the call, stays in
// the cache, and lets the peer decrypt while the next is encrypted.
const sealBytes = 64 << 10

// A Cipher returns one end of an encrypted and authenticated stream over wire. That
// shakes hands in its first Read or Write. Later its Read must pass on an EAGAIN
// from wire, and be none the worse for it.
type Cipher func(wire io.ReadWriter, isCaller bool) io.ReadWriter

// records is the layer between an encrypted connection's frames and its socket.
type records struct {
	clear io.ReadWriter // the Cipher's result, over wire
	wire  wire

	// sealed is how many of the next bytes to transmit have been encrypted already.
	sealed int

	// drained is false until the poller's first read, as the handshake may have read
	// past its own end. From then on the cipher holds no whole record between reads.
	drained bool
}

// A wire is the socket as a Cipher sees it: the file during the handshake, and
// then two buffers, so that the poller never blocks.
type wire struct {
	file    *os.File // nil after the handshake
	failure error    // of the file

	in  []byte // read from the socket, and not yet by the cipher
	out []byte // written by the cipher, and not yet to the socket
}

func newRecords(cipher Cipher, file *os.File, isCaller bool) *records {
	r := &records{wire: wire{file: file}}
	r.clear = cipher(&r.wire, isCaller)
	return r
}

func (w *wire) Read(p []byte) (n int, err error) {
	if w.file != nil {
		n, w.failure = w.file.Read(p)
		return n, w.failure
	}
	if len(w.in) == 0 {
		return 0, unix.EAGAIN
	}
	n = copy(p, w.in)
	w.in = w.in[n:]
	return n, nil
}

func (w *wire) Write(p []byte) (n int, err error) {
	if w.file != nil {
		n, w.failure = nosignal.Socket{File: w.file}.Write(p)
		return n, w.failure
	}
	w.out = append(w.out, p...)
	return len(p), nil
}

// blame returns the cause of a handshake's error: the socket, or else the other end.
func (r *records) blame(err error) error {
	if r.wire.failure != nil {
		return r.wire.failure
	}
	return fmt.Errorf("%w (%w)", errStranger, err)
}

// transmit encrypts a and then b for as long as the kernel takes the result. It is done with a
// byte only once the kernel has its record, so a send that has ended leaves nothing in the process.
// The next call must begin with the bytes that it was not done with.
func (r *records) transmit(fd int, a, b []byte) (done int, err error) {
	for {
		if out := r.wire.out; len(out) > 0 {
			n, err := transmit(fd, out, nil)
			if err != nil {
				return done, err
			}
			r.wire.out = out[:copy(out, out[n:])]
			if n < len(out) {
				return done, nil
			}
		}
		ofA := min(r.sealed, len(a))
		ofB := min(r.sealed-ofA, len(b))
		a, b, done, r.sealed = a[ofA:], b[ofB:], done+ofA+ofB, r.sealed-ofA-ofB
		if len(a)+len(b) == 0 {
			return done, nil
		}
		if err := r.seal(a, b); err != nil {
			return done, err
		}
	}
}

// seal encrypts the start of a, and of b if that is all of a.
func (r *records) seal(a, b []byte) error {
	for _, part := range [][]byte{a, b} {
		n, err := r.clear.Write(part[:min(len(part), sealBytes)])
		r.sealed += n
		if err != nil || n < len(part) {
			return err
		}
	}
	return nil
}

// readRecords is read for an encrypted connection. It delivers every whole record, since
// nothing would wake the poller for one that has left the socket.
func (l *Link) readRecords(c *conn, sink nemesis.Sink) (read, more bool) {
	if l.sealed == nil {
		l.sealed = make([]byte, bufferBytes)
	}
	r := c.records
	n, ended := receiveSome(c.fd, nil, l.sealed)
	if n == 0 && ended == nil && r.drained {
		return false, true
	}
	r.wire.in, r.drained = l.sealed[:n], true
	for more = true; c.readable(); {
		place, room := l.destination(c, sink)
		if place != nil {
			room = place
		}
		n, err := r.clear.Read(room)
		if n > 0 {
			more = l.deliver(c, place, n, sink) && more
		}
		if errors.Is(err, unix.EAGAIN) {
			break
		} else if err != nil {
			l.breakOff(c, fmt.Errorf("what came is not what was sent: %w", err))
		}
	}
	if ended != nil && c.readable() {
		l.breakOff(c, ended)
	}
	return true, more
}
