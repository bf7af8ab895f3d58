package lmt

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/internal/layout"
)

// A stream is one rank's messages to another.
type stream struct {
	*Neighbour
	to  *headStarts // ids below the number of ranks are head starts, by local rank
	src layout.Buffer
	at  int
}

func (s *stream) packed() bool { return s.at == s.src.Size() }

func (s *stream) begin(id int, message []byte) {
	s.to.rest[id] = message
	s.src, s.at = layout.Dense(message, layout.Byte), 0
}

func (s *stream) fill() (moved bool) {
	before := s.at
	if !s.packed() {
		s.at = s.Fill(&s.src, s.at, s.src.Size(), s.src.Size()%2 == 0)
	}
	return s.at > before
}

// Every rank sends and receives, so lent slots are wanted by their owner's senders
// between laps, and head starts and longer messages follow one another.
func TestLendingForSeveralLapsUnderRandomInterleavings(t *testing.T) {
	const ranks = poolBuffers + 1
	rapid.Check(t, func(t *rapid.T) {
		movers := newMovers(ranks, nil)
		sinks := newHeadStarts(t, ranks)
		var streams []*stream
		for to := range ranks {
			for from, m := range movers {
				if from != to {
					streams = append(streams, &stream{Neighbour: m.Neighbour(to), to: sinks[to]})
				}
			}
		}
		anyStream := func(t *rapid.T) *stream { return streams[rapid.IntRange(0, len(streams)-1).Draw(t, "stream")] }
		message := func(t *rapid.T, sizes ...int) []byte {
			return noise[rapid.IntRange(0, 999).Draw(t, "start"):][:rapid.SampledFrom(sizes).Draw(t, "bytes")]
		}
		t.Repeat(map[string]func(*rapid.T){
			"send": func(t *rapid.T) {
				s := anyStream(t)
				if s.packed() {
					id := ranks
					for id < len(s.to.rest) && unfinished(s.to.rest[id]) {
						id++
					}
					if id == len(s.to.rest) {
						s.to.rest = append(s.to.rest, nil)
					}
					if m := message(t, MinDirect+1, 3*slotBytes, maxLent, minPiece+1, maxLent+1); s.Acquire(uint32(id), len(m), true) {
						s.begin(id, m)
					}
				}
				s.fill()
			},
			"send ahead": func(t *rapid.T) {
				if s := anyStream(t); s.packed() && s.AcquireEmpty(true) {
					require.False(t, unfinished(s.to.rest[s.local]), "a second head start")
					s.begin(int(s.local), message(t, MinDirect-1, 2*minPiece, 9*minPiece+1))
					s.fill()
					require.True(t, s.packed(), "a head start does not fit")
				}
			},
			"drain": func(t *rapid.T) {
				at := rapid.IntRange(0, ranks-1).Draw(t, "rank")
				movers[at].Drain(sinks[at])
			},
		})
		for moved := true; moved; {
			moved = false
			for _, s := range streams {
				moved = s.fill() || moved
			}
			for at, m := range movers {
				moved = m.Drain(sinks[at]) || moved
			}
		}
		for at, sink := range sinks {
			require.False(t, slices.ContainsFunc(sink.rest, unfinished), "rank %d lacks bytes", at)
		}
		requireAllFree(t, movers)
	})
}
