package tcp

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/nosignal"
)

// A handshake is these steps. A proof is an HMAC, under the job's secret, of the
// prover's role, both ranks and both nonces; so it is good for nothing else.
//
//	caller      greeting, its rank, its nonce
//	listener    its nonce, its proof
//	caller      its proof
//	listener    a byte: the caller is past the door
//	lower rank  a byte: whether this is the pair's connection
//
// The lower rank keeps the first connection that gets so far. That decides both a
// race between the two ranks and one between a rank's addresses.
//
// With a Cipher, its own handshake comes first, and these steps are encrypted.
const (
	greeting   = "nempi/1\n"
	nonceBytes = 16
	helloBytes = len(greeting) + 4 + nonceBytes

	roleCaller, roleListener = 'c', 'l'
	discard, keep            = 0, 1
)

var errStranger = errors.New("what answers there is not that rank of this job")

func (l *Link) proof(role byte, listener int, hello, nonce []byte) []byte {
	mac := hmac.New(sha256.New, []byte(l.config.Secret))
	mac.Write(binary.LittleEndian.AppendUint32([]byte{role}, uint32(listener)))
	mac.Write(hello)
	mac.Write(nonce)
	return mac.Sum(nil)
}

func newNonce() []byte {
	nonce := make([]byte, nonceBytes)
	_, _ = rand.Read(nonce) // it never fails
	return nonce
}

// A call is a connection during its handshake.
type call struct {
	file    *os.File
	stream  io.ReadWriter // the file, or its cipher
	records *records      // nil without one
}

func (l *Link) newCall(file *os.File, isCaller bool) call {
	if l.config.Cipher == nil {
		return call{file: file, stream: nosignal.Socket{File: file}}
	}
	r := newRecords(l.config.Cipher, file, isCaller)
	return call{file, r.clear, r}
}

// exchange writes out, and then reads exactly n bytes.
func (c call) exchange(out []byte, n int) (in []byte, err error) {
	if len(out) > 0 {
		_, err = c.stream.Write(out)
	}
	if err == nil {
		in = make([]byte, n)
		_, err = io.ReadFull(c.stream, in)
	}
	if err != nil && c.records != nil {
		err = c.records.blame(err)
	}
	return in, err
}

func (c call) say(verdict byte) error {
	_, err := c.exchange([]byte{verdict}, 0)
	return err
}

// challenge checks the listener's proof, and returns the caller's.
func (l *Link) challenge(c call, to int) ([]byte, error) {
	hello := append(binary.LittleEndian.AppendUint32([]byte(greeting), uint32(l.rank)), newNonce()...)
	reply, err := c.exchange(hello, nonceBytes+sha256.Size)
	if err != nil {
		return nil, err
	}
	nonce := reply[:nonceBytes]
	if !hmac.Equal(reply[nonceBytes:], l.proof(roleListener, to, hello, nonce)) {
		return nil, errStranger
	}
	return l.proof(roleCaller, to, hello, nonce), nil
}

// answer is the listener's side of the proofs. It returns the caller's rank.
func (l *Link) answer(c call, hello []byte) (int, error) {
	if string(hello[:len(greeting)]) != greeting {
		return 0, errStranger
	}
	nonce := newNonce()
	proof, err := c.exchange(append(nonce, l.proof(roleListener, l.rank, hello, nonce)...), sha256.Size)
	if err != nil || !hmac.Equal(proof, l.proof(roleCaller, l.rank, hello, nonce)) {
		return 0, errStranger
	}
	rank := int(binary.LittleEndian.Uint32(hello[len(greeting):]))
	if rank < 0 || rank >= l.size || rank == l.rank {
		return 0, errStranger
	}
	return rank, nil
}

// finishHandshake ends the handshake of a proven connection, and hands it to the
// poller if it is the pair's. A nil result means that the pair has one, or is about to.
func (l *Link) finishHandshake(c call, rank int, address netip.AddrPort, called bool) error {
	if !called {
		if err := c.say(keep); err != nil {
			return err
		}
	}
	if rank < l.rank {
		if verdict, err := c.exchange(nil, 1); err != nil || verdict[0] != keep {
			return err
		}
	}
	if !l.choose(rank) {
		_ = c.say(discard) // the pair has another, whatever becomes of this one
		return nil
	}
	s := socket{rank: rank, address: address, records: c.records}
	var err error
	if rank > l.rank {
		err = c.say(keep)
	}
	if err == nil {
		s.fd, err = detach(c.file)
	}
	if err == nil {
		if err = beginData(s.fd); err != nil {
			_ = unix.Close(s.fd)
		}
	}
	if err != nil {
		l.losePeer(rank, s.loss(err))
		return nil
	}
	if s.records != nil {
		s.records.wire.file = nil
	}
	l.handOver(s)
	return nil
}

// beginFinishing comes before this end writes what may complete the peer's half of a handshake.
func (l *Link) beginFinishing(rank int) (end func()) {
	add := func(n int) {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.finishing[rank] += n
	}
	add(1)
	return func() { add(-1) }
}

// HandedOver reports whether no handshake still holds a connection on which a dead peer may
// have sent something, so that Poll can read all of it. Any goroutine may call it.
func (l *Link) HandedOver(rank int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.finishing[rank] == 0
}

// choose reports whether the pair had no connection until this call.
func (l *Link) choose(rank int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	first := !l.chosen[rank]
	l.chosen[rank] = true
	return first
}

func (l *Link) hasChosen(rank int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.chosen[rank]
}

// closeWhen closes file when ctx ends, or when the result is called.
func closeWhen(ctx context.Context, file *os.File) func() {
	stop := context.AfterFunc(ctx, func() { _ = file.Close() })
	return func() {
		stop()
		_ = file.Close()
	}
}

// pause returns after d, or when the link stops.
func (l *Link) pause(d time.Duration) {
	select {
	case <-time.After(d):
	case <-l.stopping.Done():
	}
}
