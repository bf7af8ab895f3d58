package ch3

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/lmt"
)

// midSize gets a head start, in every slot of a copy buffer.
const midSize = 100_000

// steppedJob returns ranks that move only while the test is in a call of theirs.
func steppedJob(t *testing.T, size int) []*Channel {
	ranks := newJob(t, size, nil)
	for _, c := range ranks {
		c.engine.Stop()
	}
	return ranks
}

// startAhead starts a send that must get a head start.
func startAhead(t *testing.T, c *Channel, op *p2p.Op) Request {
	t.Helper()
	sent := c.Isend(op)
	require.True(t, sent.request().headStart, "no head start")
	return sent
}

// finish polls the ranks in turn until none has anything left to do.
func finish(t require.TestingT, ranks []*Channel) {
	settle(ranks...)
	for _, c := range ranks {
		require.NoError(t, c.engine.failure)
		require.Zero(t, c.engine.requests.pending, "requests of rank %d", c.Rank())
		require.Zero(t, c.engine.inbound, "messages on their way to rank %d", c.Rank())
	}
}

// settle polls the ranks in turn until none moves.
func settle(ranks ...*Channel) {
	for moved := true; moved; {
		moved = false
		for _, c := range ranks {
			c.engine.loop.Lock()
			moved = c.engine.loop.Poll() || moved
			c.engine.loop.Unlock()
		}
	}
}

// keepOffer has a rank take in one more message for which it has no receive.
func keepOffer(c *Channel) {
	before := len(c.engine.unexpected.All())
	pollUntil(c, func(e *Engine) bool { return len(e.unexpected.All()) > before && e.inbound == 0 })
}

func TestHeadStartNeedsNothingMoreOfTheSender(t *testing.T) {
	ranks := steppedJob(t, 2)
	for size, ahead := range map[int]bool{
		EagerLimit: false, EagerLimit + 1: true, 64<<10 - 1: true, 64 << 10: true, lmt.MinDirect - 1: true, lmt.MinDirect: false,
	} {
		dst := make([]byte, size)
		received, op := ranks[1].Irecv(receiveOp(dst, 0, 0)), sendOp(noise[:size], 1, 0)
		op.Mode = p2p.Synchronous
		sent := ranks[0].Isend(op)
		pollUntil(ranks[1], func(e *Engine) bool { return e.posted.Empty() })
		require.Equal(t, ahead, received.complete(), "%d bytes", size)
		finish(t, ranks)
		require.NoError(t, WaitAll([]p2p.Status(nil), []Request{sent, received}))
		require.True(t, bytes.Equal(noise[:size], dst), "%d bytes", size)
	}
}

func TestWastedHeadStartCompletesNoSendAndPausesTheNext(t *testing.T) {
	for _, mode := range []p2p.Mode{0, p2p.Synchronous} {
		ranks := steppedJob(t, 2)
		for i := range headStartPause + 2 {
			op, dst := sendOp(noise[i:][:midSize], 1, 0), make([]byte, midSize)
			op.Mode = mode
			sent := ranks[0].Isend(op)
			require.Equal(t, i%(headStartPause+1) == 0, sent.request().headStart, "message %d", i)
			keepOffer(ranks[1])
			done, _, _ := sent.Test()
			require.False(t, done, "it has not matched")
			ranks[1].Irecv(receiveOp(dst, 0, 0))
			finish(t, ranks)
			require.True(t, bytes.Equal(noise[i:][:midSize], dst), "message %d", i)
		}
	}
}

// pollPackets leaves the pieces in the copy buffers.
func pollPackets(c *Channel) {
	c.engine.loop.Lock()
	defer c.engine.loop.Unlock()
	c.engine.shm.Poll((*driver)(c.engine))
}

func TestSenderChainsOntoAHeadStartThatIsStillInTheBuffer(t *testing.T) {
	for _, used := range []bool{true, false} {
		t.Run(fmt.Sprint("used=", used), func(t *testing.T) {
			ranks, first, second := steppedJob(t, 2), make([]byte, EagerLimit+1), make([]byte, 1<<20)
			if used {
				ranks[1].Irecv(receiveOp(first, 0, 0))
			}
			ranks[1].Irecv(receiveOp(second, 0, 1))
			startAhead(t, ranks[0], sendOp(noise[1:][:len(first)], 1, 0))
			long := ranks[0].Isend(sendOp(noise[:len(second)], 1, 1))
			pollPackets(ranks[1])
			pollUntil(ranks[0], func(*Engine) bool { return long.request().At > 0 })
			require.Less(t, long.request().At, lmt.MinDirect, "the head start still has some of the slots")
			if !used {
				ranks[1].Irecv(receiveOp(first, 0, 0))
			}
			finish(t, ranks)
			require.True(t, bytes.Equal(noise[1:][:len(first)], first))
			require.True(t, bytes.Equal(noise[:len(second)], second))
		})
	}
}

func TestNoSecondHeadStartUntilTheFirstIsUnpacked(t *testing.T) {
	ranks, dst := steppedJob(t, 2), make([]byte, 2*midSize)
	ranks[1].Irecv(receiveOp(dst[:midSize], 0, 0))
	ranks[1].Irecv(receiveOp(dst[midSize:], 0, 0))
	sent := startAhead(t, ranks[0], sendOp(noise[:midSize], 1, 0))
	pollPackets(ranks[1])
	_, err := sent.Wait()
	require.NoError(t, err)
	require.False(t, ranks[0].Isend(sendOp(noise[midSize:][:midSize], 1, 0)).request().headStart)
	finish(t, ranks)
	require.True(t, bytes.Equal(noise[:len(dst)], dst))
}

func TestHeadStartThatTheReceiveRefuses(t *testing.T) {
	for _, c := range []struct {
		room, written int
		elem          *layout.Type
		want          error
	}{
		{0, 0, layout.Byte, errs.Truncated},
		{EagerLimit, EagerLimit, layout.Byte, errs.Truncated},
		{midSize - 1, midSize - 1, layout.Byte, errs.Truncated},
		{midSize, 0, layout.For[float32](), errs.TypeMismatch},
	} {
		ranks, mem := steppedJob(t, 2), make([]byte, midSize)
		received := ranks[1].Irecv(&p2p.Op{Buf: layout.Dense(mem[:c.room], c.elem), Mode: p2p.Receive})
		sent := startAhead(t, ranks[0], &p2p.Op{Buf: layout.Dense(noise[:midSize], layout.For[int32]()), Rank: 1})
		finish(t, ranks)
		_, err := received.Wait()
		require.ErrorIs(t, err, c.want)
		_, err = sent.Wait()
		require.NoError(t, err)
		require.True(t, bytes.Equal(noise[:c.written], mem[:c.written]), "room for %d", c.room)
		require.True(t, bytes.Equal(make([]byte, midSize-c.written), mem[c.written:]), "room for %d", c.room)

		ranks[1].Irecv(receiveOp(mem, 0, 0))
		ranks[0].Isend(sendOp(noise[1:][:midSize], 1, 0))
		finish(t, ranks)
		require.True(t, bytes.Equal(noise[1:][:midSize], mem), "the next message")
	}
}

func TestHeadStartBetweenLayoutsWithGaps(t *testing.T) {
	ranks, mem, want := steppedJob(t, 2), make([]byte, midSize/5*7), make([]byte, midSize/5*7)
	src, err := layout.Strided(noise, layout.Byte, midSize/25, 25, 31)
	require.NoError(t, err)
	dst, err := layout.Strided(mem, layout.Byte, midSize/5, 5, 7)
	require.NoError(t, err)
	for i := range midSize {
		want[i/5*7+i%5] = noise[i/25*31+i%25]
	}
	received := ranks[1].Irecv(&p2p.Op{Buf: dst, Mode: p2p.Receive})
	startAhead(t, ranks[0], &p2p.Op{Buf: src, Rank: 1})
	_, err = received.Wait()
	require.NoError(t, err)
	require.True(t, bytes.Equal(want, mem))
}

func TestPiecesSeenBeforeTheirRTS(t *testing.T) {
	for name, ranks := range map[string][]*Channel{"cells": newJob(t, 2, nil), "ring": onRings(t)} {
		t.Run(name, func(t *testing.T) {
			e, dst := ranks[1].engine, make([]byte, midSize)
			ranks[0].engine.Stop()
			e.Stop()
			received := ranks[1].Irecv(receiveOp(dst, 0, 0))
			send(t, ranks[0], noise[:8], 1, 1)
			startAhead(t, ranks[0], sendOp(noise[:midSize], 1, 0))
			e.loop.Lock()
			require.False(t, e.mover.Drain((*driver)(e)), "they must wait for it")
			e.loop.Unlock()
			pollUntil(ranks[1], func(*Engine) bool { return received.complete() })
			require.True(t, bytes.Equal(noise[:midSize], dst))
			expect(t, ranks[1], noise[:8], 0, 1)
			finish(t, ranks)
		})
	}
}

func TestHeadStartsOfMoreSendersThanBuffers(t *testing.T) {
	const senders = 4
	for posted := range 1 << senders { // a bit for each sender whose receive is early
		ranks, ahead := steppedJob(t, senders+1), 0
		var got [senders][midSize]byte
		post := func(early int) {
			for from := range senders {
				if posted>>from&1 == early {
					ranks[senders].Irecv(receiveOp(got[from][:], from, 0))
				}
			}
		}
		post(1)
		for from := range senders {
			if ranks[from].Isend(sendOp(noise[from:][:midSize], senders, 0)).request().headStart {
				ahead++
			}
		}
		require.Equal(t, 2, ahead, "one for each buffer")
		pollPackets(ranks[senders])
		post(0)
		finish(t, ranks)
		for from := range senders {
			require.True(t, bytes.Equal(noise[from:][:midSize], got[from][:]), "from rank %d, posted %04b", from, posted)
		}
	}
}

func TestCloseFinishesOneHeadStartAndReportsAnother(t *testing.T) {
	ranks, dst := steppedJob(t, 3), make([]byte, midSize)
	matched := []Request{ranks[2].Irecv(receiveOp(dst, 0, 0)), startAhead(t, ranks[0], sendOp(noise[:midSize], 2, 0))}
	lonely := startAhead(t, ranks[1], sendOp(noise[1:][:midSize], 2, 5))
	var unmatched [3][]packet.Envelope
	onEach(ranks, func(c *Channel) {
		var err error
		unmatched[c.Rank()], err = c.engine.Close(c.members)
		assert.NoError(t, err)
	})
	require.Equal(t, []int{0, 0, 1}, []int{len(unmatched[0]), len(unmatched[1]), len(unmatched[2])})
	m := unmatched[2][0]
	require.Equal(t, []int{1, 5, midSize}, []int{int(m.Key.Source), int(m.Key.Tag), m.Size})
	for _, r := range matched {
		_, err := r.Wait()
		require.NoError(t, err)
	}
	require.True(t, bytes.Equal(noise[:midSize], dst))
	_, err := lonely.Wait()
	require.ErrorIs(t, err, errs.Closed)
}
