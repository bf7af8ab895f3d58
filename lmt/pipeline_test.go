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

func requireAllFree(t require.TestingT, movers []*Mover) {
	for at, m := range movers {
		for i := range poolBuffers {
			require.Zero(t, m.pools[at][i].owner.Load(), "buffer %d of rank %d was not freed", i, at)
		}
	}
}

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
				s.at = s.Fill(&s.src, s.at, s.src.Size(), s.src.Size()%2 == 0)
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
					size := rapid.IntRange(0, 40).Draw(t, "pieces")*minPiece + rapid.IntRange(1, minPiece).Draw(t, "bytes")
					s.mover.warm = rapid.Uint32Range(0, poolBuffers).Draw(t, "buffer just unpacked")
					if !s.Acquire(uint32(id), size, true) {
						require.True(t, slices.ContainsFunc(sink.rest, unfinished), "no buffer is free, and none is in use")
						return
					}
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
		requireAllFree(t, movers)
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
	for local := 1; local <= senders; local++ {
		running.Go(func() {
			n := movers[local].Neighbour(0)
			for id := (local - 1) * each; id < local*each; id++ {
				movers[local].warm = uint32(id % (poolBuffers + 1))
				for !n.Acquire(uint32(id), len(messages[id]), true) {
					runtime.Gosched()
				}
				src := layout.Dense(messages[id], layout.Byte)
				for at := 0; at < src.Size(); {
					sleepUntil(movers[local].segment.Bell(local), func() bool {
						before := at
						at = n.Fill(&src, at, src.Size(), id%2 == 0)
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
	requireAllFree(t, movers)
}

// headStarts is a PieceSink for Unasked transfers, which it files by the sender's local rank.
type headStarts struct {
	awaited
	last *byte // where the last piece lay
}

func (h *headStarts) Piece(id uint32, data []byte) bool {
	h.last = &data[0]
	return h.awaited.Piece(id&^Unasked, data)
}

// sendAhead packs a whole message as a head start, if there is a buffer for it.
func sendAhead(n *Neighbour, to *headStarts, message []byte) bool {
	if !n.AcquireEmpty(true) {
		return false
	}
	to.rest[n.local] = message
	src := layout.Dense(message, layout.Byte)
	return assert.Equal(to.t, len(message), n.Fill(&src, 0, len(message), false))
}

func newHeadStarts(t assert.TestingT, ranks int) (sinks []*headStarts) {
	for range ranks {
		sinks = append(sinks, &headStarts{awaited: awaited{t: t, rest: make([][]byte, ranks)}})
	}
	return sinks
}

func TestAnAnswerGoesInTheSlotsJustRead(t *testing.T) {
	movers, sinks := newMovers(2, nil), newHeadStarts(t, 2)
	towards := []*Neighbour{movers[0].Neighbour(1), movers[1].Neighbour(0)}
	for turn := range 6 {
		from, to := turn%2, 1-turn%2
		require.True(t, sendAhead(towards[from], sinks[to], noise[turn:][:minPiece]))
		require.False(t, movers[from].Drain(sinks[from]), "a rank has read what it lent")
		require.True(t, movers[to].Drain(sinks[to]))
		require.Same(t, &movers[0].pools[1][0].data[0][0], sinks[to].last, "turn %d", turn)
	}
}

func TestLendingUnderRandomInterleavings(t *testing.T) {
	const ranks = poolBuffers + 2
	rapid.Check(t, func(t *rapid.T) {
		movers, sinks := newMovers(ranks, nil), newHeadStarts(t, ranks)
		var towards [ranks][ranks]*Neighbour
		for from := range ranks {
			for to := range ranks {
				towards[from][to] = movers[from].Neighbour(to)
			}
		}
		rank := rapid.IntRange(0, ranks-1)
		t.Repeat(map[string]func(*rapid.T){
			"send": func(t *rapid.T) {
				from, to := rank.Draw(t, "from"), rank.Draw(t, "to")
				if from != to {
					start, size := rapid.IntRange(0, 999).Draw(t, "start"), rapid.IntRange(1, MinDirect-1).Draw(t, "bytes")
					sendAhead(towards[from][to], sinks[to], noise[start:][:size])
					lent := 0
					for i := range poolBuffers {
						if movers[0].pools[from][i].owner.Load()>>32 == uint64(from+1) {
							lent++
						}
					}
					require.LessOrEqual(t, lent, 1, "buffers that rank %d has lent", from)
				}
			},
			"drain": func(t *rapid.T) {
				at := rank.Draw(t, "rank")
				movers[at].Drain(sinks[at])
			},
		})
		for at, m := range movers {
			m.Drain(sinks[at])
			require.False(t, slices.ContainsFunc(sinks[at].rest, unfinished), "rank %d lacks bytes", at)
		}
		requireAllFree(t, movers)
	})
}
