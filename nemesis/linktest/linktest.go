// Package linktest is the conformance suite that every nemesis.Link must pass.
//
// Its ranks never spin: each sleeps on its bell as soon as it has nothing to
// do, so a link that forgets to ring hangs the test.
package linktest

import (
	"bytes"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/nempi/nempi/nemesis"
	"github.com/nempi/nempi/shmseg"
)

// An End is one rank's link, and the bell that the link rings for that rank.
type End struct {
	Link nemesis.Link
	Bell shmseg.Bell
}

// A Connect returns the ends of a new job of the given size, by rank. It
// releases them through t.Cleanup.
type Connect func(t *testing.T, size int) []End

// Run runs the suite, with a new job for each subtest.
func Run(t *testing.T, connect Connect) {
	for _, test := range []struct {
		name string
		size int
		main func() func(*rank)
	}{
		{"PingPong", 2, pingPong},
		{"BothWaysAtOnce", 2, allToAll},
		{"AllToAll", 5, allToAll},
		{"ManySenders", 24, manySenders},
		{"StoppedPeer", 3, stoppedPeer},
		{"SinkSends", 2, sinkSends},
		{"ImpatientSink", 4, impatientSink},
		{"Throttle", 3, throttle},
	} {
		t.Run(test.name, func(t *testing.T) { runJob(t, connect(t, test.size), test.main()) })
	}
}

// A rank sends numbered packets, and checks those that it gets.
type rank struct {
	End
	t         *testing.T
	id        int
	job       []End
	sent, got []int               // by peer
	onPacket  func(from int) bool // optional; it gives Deliver's result
}

// runJob keeps each rank polling until the last has returned from main.
func runJob(t *testing.T, ends []End, main func(*rank)) {
	var running atomic.Int32
	running.Store(int32(len(ends)))
	var ranks sync.WaitGroup
	for id, end := range ends {
		r := &rank{End: end, t: t, id: id, job: ends, sent: make([]int, len(ends)), got: make([]int, len(ends))}
		ranks.Go(func() {
			main(r)
			if running.Add(-1) == 0 {
				r.ringAll()
			}
			r.await(func() bool { return running.Load() == 0 })
		})
	}
	ranks.Wait()
}

func (r *rank) ringAll() {
	for i := range r.job {
		r.job[i].Bell.Ring()
	}
}

// lengths lie on both sides of every size that a link is likely to treat specially.
var lengths = []int{
	0, 1, 8, 31, 32, 33, 63, 64, 65, 80, 81, 192, 193, 1024, 2112, 2113, 4096,
	nemesis.MaxPayload - 1, nemesis.MaxPayload,
}

// noise has a prime period, so that bytes from the wrong offset do not pass.
var noise = func() []byte {
	b := make([]byte, nemesis.MaxPayload+256)
	for i := range b {
		b[i] = byte(i % 251)
	}
	return b
}()

// packet returns the nth packet from one rank to another.
func packet(from, to, n int) (nemesis.Header, []byte) {
	mix := uint64(from<<40|to<<28|n+1) * 0x9e3779b97f4a7c15
	h := nemesis.Header{
		Context: mix, Sig: ^mix, Source: int32(mix >> 32), Tag: int32(n),
		Count: uint16(mix >> 40), Kind: uint8(mix >> 56),
	}
	return h, noise[mix>>24&255:][:lengths[int(mix>>48)%len(lengths)]]
}

// Deliver implements nemesis.Sink.
func (r *rank) Deliver(from int, got *nemesis.Header, payload []byte) bool {
	h := nemesis.Header{Context: got.Context, Sig: got.Sig, Source: got.Source, Tag: got.Tag, Count: got.Count, Kind: got.Kind}
	if wantHeader, want := packet(from, r.id, r.got[from]); h != wantHeader || !bytes.Equal(payload, want) {
		r.t.Errorf("packet %d from rank %d to %d is %+v with %d bytes; want %+v with %d, as sent",
			r.got[from], from, r.id, h, len(payload), wantHeader, len(want))
	}
	r.got[from]++
	return r.onPacket == nil || r.onPacket(from)
}

func (r *rank) trySend(to int) bool {
	h, payload := packet(r.id, to, r.sent[to])
	room, ok := r.Link.Reserve(to, len(payload))
	if !ok {
		return false
	}
	if len(room) != len(payload) {
		r.t.Errorf("Reserve gave %d bytes, not %d", len(room), len(payload))
	}
	copy(room, payload)
	r.Link.Commit(to, h)
	r.sent[to]++
	return true
}

// await polls until done returns true, and asks it no more after that.
func (r *rank) await(done func() bool) {
	for !done() {
		nap := r.Bell.Arm()
		if done() {
			r.Bell.Disarm(nap)
			return
		}
		if r.Link.Poll(r) {
			r.Bell.Disarm(nap)
		} else {
			r.Bell.Sleep(nap)
		}
	}
}

func (r *rank) send(to, packets int) {
	for range packets {
		r.await(func() bool { return r.trySend(to) })
	}
}

func (r *rank) expect(from, total int) { r.await(func() bool { return r.got[from] >= total }) }

// burst is more than a link is expected to hold for one peer.
const burst = 600

func pingPong() func(*rank) {
	return func(r *rank) {
		for n := range burst {
			r.expect(1-r.id, n+r.id)
			r.send(1-r.id, 1)
		}
		r.expect(1-r.id, burst)
	}
}

func (r *rank) others() (peers []int) {
	for peer := range r.job {
		if peer != r.id {
			peers = append(peers, peer)
		}
	}
	return peers
}

func allToAll() func(*rank) {
	return func(r *rank) {
		const atOnce = 50
		for range burst / atOnce {
			for _, peer := range r.others() {
				r.send(peer, atOnce)
			}
		}
		for _, peer := range r.others() {
			r.expect(peer, burst)
		}
	}
}

// gather sends a burst from every other rank to rank 0.
func (r *rank) gather() {
	if r.id != 0 {
		r.send(0, burst)
		return
	}
	for _, peer := range r.others() {
		r.expect(peer, burst)
	}
}

func manySenders() func(*rank) { return (*rank).gather }

// impatientSink asks every poll to end, which must lose and repeat nothing.
func impatientSink() func(*rank) {
	return func(r *rank) {
		r.onPacket = func(int) bool { return false }
		r.gather()
	}
}

// stoppedPeer fills the way to a rank that does not poll. The other two must
// talk on, and the stopped one must get it all once it resumes.
func stoppedPeer() func(*rank) {
	backlog := make(chan int)
	return func(r *rank) {
		switch r.id {
		case 0:
			for r.trySend(2) {
			}
			r.send(1, burst)
			r.expect(1, burst)
			backlog <- r.sent[2]
			r.send(2, burst)
		case 1:
			r.send(0, burst)
			r.expect(0, burst)
		case 2:
			r.expect(0, <-backlog+burst)
		}
	}
}

// sinkSends answers each packet from inside Deliver.
func sinkSends() func(*rank) {
	return func(r *rank) {
		r.onPacket = func(from int) bool {
			if r.sent[from] < burst {
				r.trySend(from)
			}
			return true
		}
		// What found no room inside Deliver is made up for here.
		r.await(func() bool {
			for r.sent[1-r.id] < min(r.got[1-r.id]+1, burst) && r.trySend(1-r.id) {
			}
			return r.sent[1-r.id] == burst && r.got[1-r.id] == burst
		})
	}
}

// throttle checks that the request reaches every peer, is about one rank only,
// and stops no packet by itself.
func throttle() func(*rank) {
	return func(r *rank) {
		for round, level := range []nemesis.Throttle{1, 0, 2} {
			if r.id == 0 {
				r.Link.Throttle(level)
				for _, peer := range r.others() {
					r.send(peer, 1)
					r.expect(peer, round+1)
				}
				continue
			}
			r.expect(0, round+1)
			// No bell is promised for a change of throttle.
			for r.Link.Throttled(0) != level {
				r.Link.Poll(r)
				runtime.Gosched()
			}
			if other := 3 - r.id; r.Link.Throttled(other) != 0 {
				r.t.Errorf("rank %d seems to throttle, and never asked to", other)
			}
			r.send(0, 1)
		}
	}
}
