package halo

import (
	"bytes"
	"math"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/job/placetest"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/seeded"
	"github.com/nempi/nempi/shmseg"
)

// bundleOver returns a bundle whose edges lie back to back in the memory that it returns.
func bundleOver(sizes []int) (b bundle, mem []byte) {
	total := 0
	for _, size := range sizes {
		total += size
	}
	mem = make([]byte, total)
	rest := mem
	for _, size := range sizes {
		b, rest = append(b, Edge{Buf: layout.Dense(rest[:size], layout.Byte)}), rest[size:]
	}
	return b, mem
}

// The two ends take turns in any order, with any limits, while the counters wrap round.
func TestRingDeliversEachStartAndNeverSticks(t *testing.T) {
	bell := shmseg.OnHeap(placetest.Place(0, 1))[0].Bell(0)
	seeded.Check(t, func(t *rapid.T) {
		const starts = 20
		sizes := rapid.SliceOfN(rapid.OneOf(rapid.IntRange(0, 30), rapid.IntRange(58, 66), rapid.IntRange(0, 5000)), 1, 4).Draw(t, "sizes")
		out, src := bundleOver(sizes)
		in, dst := bundleOver(sizes)
		// A ring that is shorter than its bundle stands for the largest, and a bundle that is longer still.
		mem := make([]byte, min(ringBytes(in), counterBytes+hw.Apart*rapid.IntRange(1, 200).Draw(t, "room")))
		w, r := &writer{end: newEnd(mem, out, bell)}, &reader{end: newEnd(mem, in, bell)}
		first := uint32(math.MaxUint32 - rapid.OneOf(rapid.IntRange(0, 1000), rapid.IntRange(0, 50_000)).Draw(t, "bytes before the wrap"))
		w.moved, w.read, r.moved, r.returned = first, first, first, first
		for e := w.end; e.at < len(e.data); e.at += hw.Line {
			e.written().Store(first)
		}
		w.shared.read.Store(first)

		random := rand.NewChaCha8([32]byte{rapid.Byte().Draw(t, "seed")})
		turns, sent, received := rand.New(random), [][]byte{}, 0
		for r.rewind(); received < starts; {
			if w.left == 0 && len(sent) < starts {
				_, _ = random.Read(src)
				sent = append(sent, bytes.Clone(src))
				w.rewind()
			}
			one, other := w.advance, r.advance
			if turns.IntN(3) == 0 {
				one, other = other, one
			}
			if limit := hw.Line << turns.IntN(10); one(limit) == 0 && other(limit) == 0 {
				t.Fatalf("neither end can move in start %d", received)
			}
			if r.left == 0 {
				require.True(t, bytes.Equal(sent[received], dst), "start %d", received)
				received++
				r.rewind()
			}
		}
	})
}
