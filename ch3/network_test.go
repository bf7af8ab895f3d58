package ch3

import (
	"maps"
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/seeded"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/nemesis"
	"github.com/nempi/nempi/shmseg"
)

// void is a Network that takes everything, and brings nothing.
type void struct{ nemesis.Network }

func (void) Reserve(_, n int) ([]byte, bool)                 { return make([]byte, n), true }
func (void) Commit(int, nemesis.Header)                      {}
func (void) Stream(_ int, _ nemesis.Header, data []byte) int { return len(data) }
func (void) Poll(nemesis.Sink) bool                          { return false }
func (void) Throttled(int) nemesis.Throttle                  { return 0 }
func (void) Flush() bool                                     { return false }
func (void) Unfinished() bool                                { return false }
func (void) Stop()                                           {}

// A smallHeap is a Grower with 1 MiB to give. A real one would give the gigabytes
// that a random RTS announces, on a host that has them.
type smallHeap struct{}

func (smallHeap) Grow(n int) ([]byte, error) {
	if n > 1<<20 {
		return nil, errs.Truncated
	}
	return make([]byte, n), nil
}

// room is the length of a hub's long messages.
const room = 20_000

// The ids of a hub's transfers.
const (
	longSend packet.ID = iota
	syncSend
	longReceive
	otherPeers
)

// A hub is rank 0 of four, each on a host of its own. Ranks 0, 1 and 2 share a
// communicator, in which it has an operation at every stage that a packet can meet.
type hub struct {
	*Channel
	dst      []byte // only its first 2*room bytes are a receive's
	requests []Request
	growing  Request // among them; it takes a message of any length with tag 2
}

func newHub() *hub {
	p := &job.Place{Size: 4, Neighbours: []int{0}, Cores: 1, InProcess: true}
	e := New(p, shmseg.OnHeap(p)[0], nil, void{})
	e.Stop()
	c := e.Channel(FirstContext, 0, []int32{0, 1, 2})
	h := &hub{Channel: &c, dst: make([]byte, 3*room)}
	short, growing := sendOp(noise[:8], 1, 0), receiveOp(nil, p2p.AnySource, 2)
	short.Mode, growing.Grower = p2p.Synchronous, smallHeap{}
	h.requests = []Request{c.Isend(sendOp(noise[:room], 1, 0)), c.Isend(short), c.Irecv(receiveOp(h.dst[:room], 1, 9))}
	h.deliver(frame{1, envelopeOf(packet.KindRTS, 9), bytesOf(packet.RTS{Size: room})})
	h.growing = c.Irecv(growing)
	h.requests = append(h.requests, c.Isend(sendOp(noise[:room], 2, 0)), h.growing, c.Irecv(receiveOp(h.dst[room:2*room], p2p.AnySource, p2p.AnyTag)))
	return h
}

type frame struct {
	from    int
	header  nemesis.Header
	payload []byte
}

func envelopeOf(kind uint8, tag int32) nemesis.Header {
	return nemesis.Header{Kind: kind, Context: FirstContext, Source: 1, Tag: tag}
}

func bytesOf[P any](payload P) []byte { return layout.BytesOf(&payload) }

func (h *hub) deliver(p frame) {
	inspect(h.Channel, func(e *Engine) {
		if place := (*netSink)(e).Place(p.from, p.header, len(p.payload)); place != nil {
			p.payload = place[:copy(place, p.payload)]
		}
		(*netSink)(e).Deliver(p.from, &p.header, p.payload)
	})
	inspect(h.Channel, func(*Engine) {})
}

// end returns the engine's failure so far, and checks that nothing is left hanging or overwritten.
func (h *hub) end(t require.TestingT) error {
	failure := h.engine.failure
	h.engine.Fail(errStopped)
	for _, r := range h.requests {
		require.True(t, r.complete())
	}
	require.Zero(t, h.engine.requests.pending)
	require.Equal(t, make([]byte, room), h.dst[2*room:])
	return failure
}

func TestPacketsThatAreWrongInOneField(t *testing.T) {
	type faults map[string]func(*frame)
	from := func(rank int) func(*frame) { return func(p *frame) { p.from = rank } }
	payload := func(b []byte) func(*frame) { return func(p *frame) { p.payload = b } }
	source := func(rank int32) func(*frame) { return func(p *frame) { p.header.Source = rank } }
	envelope := func(more faults) faults {
		maps.Copy(more, faults{
			"negative source": source(-1), "any source": source(p2p.AnySource), "source outside the job": source(4),
			"source outside the communicator": source(3), "another member's source": source(2), "sender outside the communicator": from(3),
			"any tag": func(p *frame) { p.header.Tag = p2p.AnyTag }, "negative tag": func(p *frame) { p.header.Tag = -1 },
			"no kind": func(p *frame) { p.header.Kind = 0 }, "unknown kind": func(p *frame) { p.header.Kind = packet.KindNote + 1 },
		})
		return more
	}
	long := func(count, size int) []byte { return append(bytesOf(packet.Long{Count: count}), make([]byte, size)...) }
	manyItems := func(p *frame) { p.header.Count = 9 }
	clear := func(change func(*packet.CTS)) func(*frame) {
		c := packet.CTS{Size: room, Sender: longSend, Way: lmt.Packets}
		change(&c)
		return payload(bytesOf(c))
	}
	for name, test := range map[string]struct {
		valid  frame
		faults faults
	}{
		"eager": {frame{1, envelopeOf(packet.KindEager, 1), noise[:8]}, envelope(faults{"count": manyItems, "too long": payload(noise[:EagerLimit+1])})},
		"sync":  {frame{1, envelopeOf(packet.KindSync, 1), noise[:12]}, envelope(faults{"count": manyItems, "no id": payload(noise[:3])})},
		"long": {frame{1, envelopeOf(packet.KindLong, 1), long(room, room)}, envelope(faults{
			"no head": payload(noise[:7]), "count": payload(long(room+1, room)), "negative count": payload(long(-1, room)),
			"too long": payload(long(0, packet.LongLimit+1)),
		})},
		"RTS": {frame{1, envelopeOf(packet.KindRTS, 1), bytesOf(packet.RTS{Size: room})}, envelope(faults{
			"short": payload(noise[:31]), "long": payload(make([]byte, 33)), "negative size": payload(bytesOf(packet.RTS{Size: -1})),
			"count": payload(bytesOf(packet.RTS{Size: room, Count: room + 1})), "negative count": payload(bytesOf(packet.RTS{Size: room, Count: -1})),
			"head start": payload(bytesOf(packet.RTS{Size: room, HeadStart: 1})),
		})},
		"CTS": {frame{1, nemesis.Header{Kind: packet.KindCTS}, bytesOf(packet.CTS{Size: room, Sender: longSend, Way: lmt.Packets})}, faults{
			"short": payload(nil), "from another": from(2),
			"too much": clear(func(c *packet.CTS) { c.Size++ }), "nothing": clear(func(c *packet.CTS) { c.Size = 0 }), "negative": clear(func(c *packet.CTS) { c.Size = -1 }),
			"pipeline": clear(func(c *packet.CTS) { c.Way = lmt.Pipeline }), "direct": clear(func(c *packet.CTS) { c.Way = lmt.Direct }),
			"bypass": clear(func(c *packet.CTS) { c.Way = lmt.Bypass }),
			"eager":  clear(func(c *packet.CTS) { c.Way = lmt.Eager }), "unknown id": clear(func(c *packet.CTS) { c.Sender = 99 }),
			"of a short send": clear(func(c *packet.CTS) { c.Sender, c.Size = syncSend, 8 }), "of a receive": clear(func(c *packet.CTS) { c.Sender = longReceive }),
			"of another's": clear(func(c *packet.CTS) { c.Sender = otherPeers }),
		}},
		"done": {frame{1, nemesis.Header{Kind: packet.KindDone}, bytesOf(packet.Done{Sender: syncSend})}, faults{
			"short": payload(nil), "from another": from(2), "unknown id": payload(bytesOf(packet.Done{Sender: 99})), "of a receive": payload(bytesOf(packet.Done{Sender: longReceive})),
		}},
		"data": {frame{1, packet.DataHeader(longReceive), noise[:room]}, faults{
			"too much": payload(noise[:room+1]), "from another": from(2),
			"unknown id": func(p *frame) { p.header.Context |= 1 << 32 }, "of a send": func(p *frame) { p.header = packet.DataHeader(longSend) },
		}},
		"note": {frame{1, nemesis.Header{Kind: packet.KindNote}, bytesOf(packet.Note{})}, faults{"short": payload(nil)}},
	} {
		h := newHub()
		h.deliver(test.valid)
		require.NoError(t, h.end(t), name)
		for fault, spoil := range test.faults {
			h, p := newHub(), test.valid
			spoil(&p)
			h.deliver(p)
			require.ErrorContains(t, h.end(t), "makes no sense", "%s: %s", name, fault)
		}
	}
}

func TestAKeptMessageFromOutsideItsCommunicatorIsRefused(t *testing.T) {
	for name, meet := range map[string]func(*Channel, *p2p.Op) error{
		"Recv":  func(c *Channel, op *p2p.Op) error { return c.Recv(op, new(p2p.Status)) },
		"Probe": func(c *Channel, op *p2p.Op) error { _, _, err := c.Probe(op, true); return err },
	} {
		h := newHub()
		pair := h.engine.Channel(FirstContext+1, 0, []int32{0, 1})
		h.deliver(frame{3, nemesis.Header{Kind: packet.KindEager, Context: FirstContext + 1, Source: 3}, nil})
		require.ErrorIs(t, meet(&pair, receiveOp(nil, p2p.AnySource, 0)), errs.Aborted, name)
		require.Error(t, h.end(t))
	}
}

func TestAnAnnouncedSizeThatTheGrowerRefusesFailsOnlyItsReceive(t *testing.T) {
	for _, size := range []int{8 << 30, math.MaxInt} {
		h := newHub()
		h.deliver(frame{1, envelopeOf(packet.KindRTS, 2), bytesOf(packet.RTS{Size: size})})
		require.NoError(t, h.end(t))
		require.ErrorIs(t, outcome(h.growing), errs.Truncated, "%d bytes", size)
	}
}

func TestNothingFromAnotherHostPanicsOrWritesOutOfBounds(t *testing.T) {
	word := rapid.SampledFrom([]uint64{0, 0, 0, 1, 1, 2, 8, room, room + 1, 2 << 32, 1 << 50, 1 << 63, math.MaxUint64})
	small := rapid.SampledFrom([]int32{0, 1, 1, 1, 2, 2, 3, p2p.AnySource, p2p.AnyTag, math.MaxInt32})
	seeded.Check(t, func(t *rapid.T) {
		h := newHub()
		for range 8 {
			words := layout.Bytes(rapid.SliceOfN(word, 4, 4).Draw(t, "words"))
			h.deliver(frame{rapid.IntRange(1, 2).Draw(t, "from"), nemesis.Header{
				Kind: rapid.Uint8Range(0, packet.KindNote+1).Draw(t, "kind"), Context: word.Draw(t, "context"),
				Source: small.Draw(t, "source"), Tag: small.Draw(t, "tag"), Count: rapid.Uint16Range(0, 1).Draw(t, "count"),
			}, rapid.SampledFrom([][]byte{words, words, words[:4], nil, noise[:7], noise[:room+1]}).Draw(t, "payload")})
		}
		_ = h.end(t)
	})
}
