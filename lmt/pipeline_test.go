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
	"github.com/nempi/nempi/internal/seeded"
	"github.com/nempi/nempi/shmseg"
	"github.com/nempi/nempi/shmseg/arena"
)

func newMovers(size int, copier Copier) (movers []*Mover) {
	for rank, segment := range shmseg.OnHeap(placetest.Place(0, size)) {
		movers = append(movers, NewMover(placetest.Place(rank, size), segment, arena.New(placetest.Place(rank, size), segment), copier))
	}
	return movers
}

var noise = func() []byte {
	b := make([]byte, 6<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

// awaited is a Sink that holds, by id, the messages that have yet to come whole.
// A head start is filed under its sender's local rank.
type awaited struct {
	t     assert.TestingT
	rest  [][]byte
	flows map[int]*Inflow
}

func index(from int, id uint32) int {
	if id == HeadStart {
		return from
	}
	return int(id)
}

func (a *awaited) Inflow(from int, id uint32) *Inflow {
	i := index(from, id)
	if a.flows[i] == nil && unfinished(a.rest[i]) {
		dst := layout.Dense(make([]byte, len(a.rest[i])), layout.Byte)
		a.flows[i] = &Inflow{Dst: &dst, Size: dst.Size()}
	}
	return a.flows[i]
}

func (a *awaited) Arrived(from int, id uint32) {
	i := index(from, id)
	assert.True(a.t, bytes.Equal(a.rest[i], a.flows[i].Dst.Span()), "transfer %d has wrong bytes", i)
	a.rest[i], a.flows[i] = nil, nil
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
	seeded.Check(t, func(t *rapid.T) {
		type sender struct {
			*Neighbour
			src layout.Buffer
			at  int
			way Way
		}
		var all []*sender
		for _, m := range movers[1:] {
			all = append(all, &sender{Neighbour: m.Neighbour(0)})
		}
		sink := &awaited{t: t, flows: map[int]*Inflow{}}
		fill := func(s *sender) {
			if s.at < s.src.Size() {
				s.at = s.Fill(&s.src, s.at, s.src.Size(), s.way)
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
					if !s.Acquire(uint32(id)) {
						require.True(t, slices.ContainsFunc(sink.rest, unfinished), "no buffer is free, and none is in use")
						return
					}
					sink.rest[id] = noise[rapid.IntRange(0, 999).Draw(t, "start"):][:size]
					s.src, s.at = layout.Dense(sink.rest[id], layout.Byte), 0
					s.way = rapid.SampledFrom([]Way{Pipeline, Bypass}).Draw(t, "way")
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
	movers, sink := newMovers(senders+1, nil), &awaited{t: t, flows: map[int]*Inflow{}}
	for id := range senders * each {
		sink.rest = append(sink.rest, noise[id:][:1+id*id*7919%(400<<10)])
	}
	messages := slices.Clone(sink.rest)
	var running sync.WaitGroup
	for local := 1; local <= senders; local++ {
		running.Go(func() {
			n := movers[local].Neighbour(0)
			for id := (local - 1) * each; id < local*each; id++ {
				for !n.Acquire(uint32(id)) {
					runtime.Gosched()
				}
				src := layout.Dense(messages[id], layout.Byte)
				for at := 0; at < src.Size(); {
					sleepUntil(movers[local].segment.Bell(local), func() bool {
						before := at
						at = n.Fill(&src, at, src.Size(), []Way{Pipeline, Bypass}[id%2])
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

// Head starts and longer messages follow one another, and the receiver hears of a head start at any time.
func TestHeadStartsUnderRandomInterleavings(t *testing.T) {
	const senders = poolBuffers + 1
	seeded.Check(t, func(t *rapid.T) {
		movers, sink := newMovers(senders+1, nil), &awaited{t: t, rest: make([][]byte, senders), flows: map[int]*Inflow{}}
		var outlets [senders]*Neighbour
		var src [senders]layout.Buffer
		var at [senders]int
		var unheard [senders][]byte
		for from := range outlets {
			outlets[from] = movers[from].Neighbour(senders)
		}
		fill := func(from int) {
			if at[from] < src[from].Size() {
				at[from] = outlets[from].Fill(&src[from], at[from], src[from].Size(), Pipeline)
			}
		}
		hear := func(from int) {
			if unheard[from] != nil {
				sink.rest[from], unheard[from] = unheard[from], nil
			}
		}
		sender := rapid.IntRange(0, senders-1)
		t.Repeat(map[string]func(*rapid.T){
			"send": func(t *rapid.T) {
				from, ahead := sender.Draw(t, "from"), rapid.Bool().Draw(t, "head start")
				message := noise[rapid.IntRange(0, 999).Draw(t, "start"):][:rapid.IntRange(1, MinDirect-1).Draw(t, "bytes")]
				switch {
				case at[from] < src[from].Size():
				case ahead && outlets[from].AcquireEmpty():
					require.False(t, unfinished(sink.rest[from]) || unheard[from] != nil, "a second head start")
					unheard[from], src[from], at[from] = message, layout.Dense(message, layout.Byte), 0
					fill(from)
					require.Equal(t, len(message), at[from], "a head start does not fit")
				case !ahead && outlets[from].Acquire(uint32(len(sink.rest))):
					sink.rest, src[from], at[from] = append(sink.rest, message), layout.Dense(message, layout.Byte), 0
				}
				fill(from)
			},
			"hear":  func(t *rapid.T) { hear(sender.Draw(t, "from")) },
			"drain": func(*rapid.T) { movers[senders].Drain(sink) },
		})
		for moved := true; moved; moved = movers[senders].Drain(sink) {
			for from := range senders {
				hear(from)
				fill(from)
			}
		}
		require.False(t, slices.ContainsFunc(sink.rest, unfinished))
		requireAllFree(t, movers)
	})
}
