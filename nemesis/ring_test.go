package nemesis

import (
	"bytes"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/job/placetest"
	"github.com/nempi/nempi/internal/seeded"
	"github.com/nempi/nempi/shmseg"
)

func newShms(size int) (shms []*Shm) {
	for rank, segment := range shmseg.OnHeap(placetest.Place(0, size)) {
		shms = append(shms, NewShm(placetest.Place(rank, size), segment))
	}
	return shms
}

// tags is a Sink that notes each sender's tags.
type tags map[int][]int32

func (s tags) Deliver(from int, h *Header, _ []byte) bool {
	s[from] = append(s[from], h.Tag)
	return true
}

func trySend(s *Shm, to, n int, tag int32) bool {
	_, ok := s.Reserve(to, n)
	if ok {
		s.Commit(to, Header{Tag: tag})
	}
	return ok
}

// newRing returns both halves of an empty ring.
func newRing(t require.TestingT) (*RingWriter, *RingReader) {
	shms := newShms(2)
	for shms[0].Writer(1) == nil {
		require.True(t, trySend(shms[0], 1, 0, 0))
	}
	for shms[1].Poll(tags{}) {
	}
	return shms[0].Writer(1), shms[1].routes[0].reader
}

// age makes an empty ring look as if so many slots and bytes had passed through it.
func age(w *RingWriter, r *RingReader, slots, bytes uint32) {
	w.slots, w.bytes = slots-ringSlots, bytes
	for range ringSlots {
		w.Publish(0)
	}
	r.slots, r.bytes = slots, bytes
	r.returnCredit()
	w.credit = r.credit
}

// wraps are the counts at which the stamp's number and the counters start again.
var wraps = []uint32{1 << (32 - numberShift), 0}

func numbered(i, n int) (Header, []byte) {
	h := Header{Context: ^uint64(i), Sig: uint64(i) << 33, Source: int32(-i), Tag: int32(i), Count: ^uint16(i), Kind: ^uint8(i)}
	return h, bytes.Repeat([]byte{byte(i)}, n)
}

func put(w *RingWriter, h Header, payload []byte) bool {
	to, room := w.Reserve(len(payload))
	if to != nil {
		copy(room, payload)
		to.fill(&h)
		w.Publish(len(payload))
	}
	return to != nil
}

func readNumbered(t require.TestingT, r *RingReader, i, n int) {
	wantHeader, want := numbered(i, n)
	_, got, payload := r.Peek()
	var h Header
	if h.fill(got); h != wantHeader || !bytes.Equal(want, payload) {
		require.Failf(t, "wrong packet", "number %d is %+v with %d bytes, of %d", i, h, len(payload), n)
	}
	r.Next(payload)
}

func TestRingAgainstAList(t *testing.T) {
	w, r := newRing(t)
	seeded.Check(t, func(t *rapid.T) {
		age(w, r, rapid.SampledFrom(wraps).Draw(t, "wrap")-rapid.Uint32Range(0, 2*ringSlots).Draw(t, "slots before"),
			-rapid.Uint32Range(0, 2*ringBytes/hw.Line).Draw(t, "lines before")*hw.Line)
		var lengths []int
		read := 0
		t.Repeat(map[string]func(*rapid.T){
			"put": func(t *rapid.T) {
				n := anyLength.Draw(t, "length")
				for range rapid.IntRange(1, ringSlots+1).Draw(t, "packets") {
					if h, payload := numbered(len(lengths), n); !put(w, h, payload) {
						require.Less(t, read, len(lengths), "an empty ring has no room, and no credit will come")
						return
					}
					lengths = append(lengths, n)
				}
			},
			"read": func(t *rapid.T) {
				for range min(rapid.IntRange(1, 2*ringSlots).Draw(t, "packets"), len(lengths)-read) {
					require.True(t, r.ready())
					readNumbered(t, r, read, lengths[read])
					read++
				}
			},
			"": func(t *rapid.T) { require.Equal(t, read < len(lengths), r.ready()) },
		})
	})
}

func TestRingWrapsWhileBothHalvesRun(t *testing.T) {
	const packets = 4000
	length := func(i int) int { return i * i % 97 * (i % 3) * (i % 40) }
	for _, wrap := range wraps {
		w, r := newRing(t)
		age(w, r, wrap-packets/2, 1<<32-4*ringBytes)
		go func() {
			for i := range packets {
				for h, payload := numbered(i, length(i)); !put(w, h, payload); {
					runtime.Gosched()
				}
			}
		}()
		for i := range packets {
			for !r.ready() {
				runtime.Gosched()
			}
			readNumbered(t, r, i, length(i))
		}
	}
}

func TestWriterHeedsTheThrottle(t *testing.T) {
	shms := newShms(2)
	for shms[0].Writer(1) == nil {
		require.True(t, trySend(shms[0], 1, 0, 0))
	}
	shms[1].Throttle(1)
	require.Nil(t, shms[0].Writer(1))
	shms[1].Throttle(0)
	require.NotNil(t, shms[0].Writer(1))
}

func TestStarvedSendersAreRung(t *testing.T) {
	for name, length := range map[string]int{"cells": MaxPayload, "ring slots": 0, "ring bytes": 1024} {
		shms := newShms(2)
		for range 3 {
			for trySend(shms[1], 0, length, 0) {
			}
			bell := shms[1].segment.Bell(1)
			bell.Arm()
			require.False(t, trySend(shms[1], 0, length, 0), name)
			for shms[0].Poll(tags{}) {
			}
			require.Zero(t, bell.Sleepers(), name)
			require.True(t, trySend(shms[1], 0, length, 0), name)
		}
	}
}

func TestSenderStoppedBeforeCommitBlocksNobody(t *testing.T) {
	shms, got := newShms(3), tags{}
	_, ok := shms[1].Reserve(0, 8)
	require.True(t, ok)
	require.True(t, trySend(shms[2], 0, 8, 2))
	shms[0].Poll(got)
	require.Equal(t, tags{2: {2}}, got)
	shms[1].Commit(0, Header{Tag: 1})
	shms[0].Poll(got)
	require.Equal(t, tags{1: {1}, 2: {2}}, got)
}
