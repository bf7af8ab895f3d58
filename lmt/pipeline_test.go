package lmt

import (
	"bytes"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/internal/job/placetest"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/shmseg"
)

func newMovers(size int, copier Copier) (movers []*Mover) {
	for rank, segment := range shmseg.OnHeap(placetest.Place(0, size)) {
		movers = append(movers, NewMover(placetest.Place(rank, size), segment, copier))
	}
	return movers
}

var noise = func() []byte {
	b := make([]byte, 6<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

// awaited is a PieceSink that holds, by id, the bytes that have yet to come.
type awaited struct {
	t    assert.TestingT
	rest [][]byte
}

func (a *awaited) Piece(id uint32, data []byte) bool {
	assert.True(a.t, bytes.HasPrefix(a.rest[id], data), "transfer %d has wrong bytes, %d from its end", id, len(a.rest[id]))
	a.rest[id] = a.rest[id][min(len(data), len(a.rest[id])):]
	return len(a.rest[id]) == 0
}

func unfinished(rest []byte) bool { return len(rest) > 0 }

// Ids are reused as soon as they are free, as the layer above does.
func TestPipelineUnderRandomInterleavings(t *testing.T) {
	const senders = poolBuffers + 2
	movers := newMovers(senders+1, nil)
	rapid.Check(t, func(t *rapid.T) {
		type sender struct {
			*Neighbour
			src layout.Buffer
			at  int
		}
		var all []*sender
		for _, m := range movers[1:] {
			all = append(all, &sender{Neighbour: m.Neighbour(0)})
		}
		sink := &awaited{t: t}
		fill := func(s *sender) {
			if s.at < s.src.Size() {
				s.at = s.Fill(&s.src, s.at, s.src.Size())
			}
		}
		defer func() {
			for moved := true; moved; moved = movers[0].Drain(sink) {
				for _, s := range all {
					fill(s)
				}
			}
		}()
		t.Repeat(map[string]func(*rapid.T){
			"send": func(t *rapid.T) {
				s := all[rapid.IntRange(0, senders-1).Draw(t, "sender")]
				if s.at == s.src.Size() {
					id := slices.IndexFunc(sink.rest, func(rest []byte) bool { return !unfinished(rest) })
					if id < 0 {
						id, sink.rest = len(sink.rest), append(sink.rest, nil)
					}
					if !s.Acquire(uint32(id)) {
						require.True(t, slices.ContainsFunc(sink.rest, unfinished), "no buffer is free, and none is in use")
						return
					}
					size := rapid.IntRange(0, 40).Draw(t, "pieces")*minPiece + rapid.IntRange(1, minPiece).Draw(t, "bytes")
					sink.rest[id] = noise[rapid.IntRange(0, 999).Draw(t, "start"):][:size]
					s.src, s.at = layout.Dense(sink.rest[id], layout.Byte), 0
				}
				fill(s)
			},
			"drain": func(*rapid.T) { movers[0].Drain(sink) },
		})
		for rounds := 0; slices.ContainsFunc(sink.rest, unfinished); rounds++ {
			for _, s := range all {
				fill(s)
			}
			require.True(t, movers[0].Drain(sink), "stuck after %d rounds", rounds)
		}
		for i := range poolBuffers {
			require.Zero(t, movers[0].pools[0][i].owner.Load(), "buffer %d was not freed", i)
		}
	})
}

// sleepUntil sleeps on the bell after every failure of step, so a missing ring hangs.
func sleepUntil(bell shmseg.Bell, step func() bool) {
	for {
		nap := bell.Arm()
		if step() {
			bell.Disarm(nap)
			return
		}
		bell.Sleep(nap)
	}
}

func TestSendersContendForTheBuffers(t *testing.T) {
	const senders, each = 5, 60
	movers, sink := newMovers(senders+1, nil), &awaited{t: t}
	for id := range senders * each {
		sink.rest = append(sink.rest, noise[id:][:1+id*id*7919%(400<<10)])
	}
	messages := slices.Clone(sink.rest)
	var running sync.WaitGroup
	for seat := 1; seat <= senders; seat++ {
		running.Go(func() {
			n := movers[seat].Neighbour(0)
			for id := (seat - 1) * each; id < seat*each; id++ {
				for !n.Acquire(uint32(id)) {
					runtime.Gosched()
				}
				src := layout.Dense(messages[id], layout.Byte)
				for at := 0; at < src.Size(); {
					sleepUntil(movers[seat].segment.Bell(seat), func() bool {
						before := at
						at = n.Fill(&src, at, src.Size())
						return at > before
					})
				}
			}
		})
	}
	for slices.ContainsFunc(sink.rest, unfinished) {
		sleepUntil(movers[0].segment.Bell(0), func() bool { return movers[0].Drain(sink) })
	}
	running.Wait()
}
