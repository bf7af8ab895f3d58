package ch3

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/nemesis"
	"github.com/nempi/nempi/shmseg"
)

// void is a Network that takes everything, and brings nothing.
type void struct{ Network }

func (void) Reserve(_, n int) ([]byte, bool)                 { return make([]byte, n), true }
func (void) Commit(int, nemesis.Header)                      {}
func (void) Stream(_ int, _ nemesis.Header, data []byte) int { return len(data) }
func (void) Poll(nemesis.Sink) bool                          { return false }
func (void) Throttled(int) bool                              { return false }
func (void) Unfinished() bool                                { return false }
func (void) Stop()                                           {}

type newBytes struct{}

func (newBytes) Grow(n int) []byte { return make([]byte, n) }

func TestNothingFromAnotherHostPanicsOrWritesOutOfBounds(t *testing.T) {
	const room = 20_000
	word := rapid.SampledFrom([]uint64{0, 0, 0, 1, 1, 2, 8, room, room + 1, 1 << 50, 1 << 63, math.MaxUint64})
	small := rapid.SampledFrom([]int32{0, 1, 1, 2, 2, 3, AnySource, AnyTag, math.MaxInt32})
	rapid.Check(t, func(t *rapid.T) {
		p := &job.Place{Size: 3, Neighbours: []int{0}, Cores: 1, InProcess: true}
		e := New(p, shmseg.OnHeap(p)[0], nil)
		e.UseNetwork(void{})
		c, dst := e.Channel(FirstContext, 0, []int32{0, 1, 2}), make([]byte, 2*room)
		growing := receiveOp(nil, AnySource, 2)
		growing.Grower = newBytes{}
		requests := []Request{c.Start(sendOp(noise[:room], 1, 0)), c.Start(growing), c.Start(receiveOp(dst[:room], AnySource, AnyTag))}
		for range 8 {
			from, payload := rapid.IntRange(1, 2).Draw(t, "from"), make([]byte, wordsBytes)
			h := nemesis.Header{
				Kind: rapid.Uint8Range(0, kindNotedEager+1).Draw(t, "kind"), Context: word.Draw(t, "context"),
				Source: small.Draw(t, "source"), Tag: small.Draw(t, "tag"), Count: rapid.Uint16Range(0, flagAhead).Draw(t, "flag"),
			}
			w := words{word.Draw(t, "size"), word.Draw(t, "count"), word.Draw(t, "id"), word.Draw(t, "address")}
			w.encode(payload)
			payload = rapid.SampledFrom([][]byte{payload, payload, payload, nil, noise[:7], noise[:room+1]}).Draw(t, "payload")
			e.loop.Lock()
			copy((*border)(e).Place(from, h, len(payload)), payload)
			(*border)(e).Deliver(from, h, payload)
			e.loop.Poll()
			e.loop.Unlock()
		}
		e.Fail(errs.Aborted)
		e.Stop()
		for _, r := range requests {
			done, _, _ := r.Test()
			require.True(t, done)
		}
		require.Equal(t, make([]byte, room), dst[room:])
	})
}

func TestHeadStartFromAnotherHostIsRefused(t *testing.T) {
	for _, kind := range []uint8{kindRTS, kindCTS} {
		p := &job.Place{Size: 2, Neighbours: []int{0}, Cores: 1, InProcess: true}
		e := New(p, shmseg.OnHeap(p)[0], nil)
		e.UseNetwork(void{})
		c, payload := e.Channel(FirstContext, 0, []int32{0, 1}), make([]byte, wordsBytes)
		c.Start(sendOp(noise[:midSize], 1, 0))
		(&words{midSize}).encode(payload)
		e.loop.Lock()
		(*border)(e).Deliver(1, nemesis.Header{Kind: kind, Source: 1, Tag: int32(wayPackets), Count: flagAhead}, payload)
		e.loop.Unlock()
		e.Stop()
		require.ErrorIs(t, e.failure, errs.Aborted, "kind %d", kind)
	}
}
