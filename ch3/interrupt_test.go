package ch3

import (
	"bytes"
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/seeded"
	"github.com/nempi/nempi/lmt"
)

func bound(ctx context.Context, op *p2p.Op) *p2p.Op {
	op.Ctx = ctx
	return op
}

// interrupt ends an operation at this very moment, as its context would at some.
func interrupt(c *Channel, h Request) {
	c.engine.Locked(func(in Held) { in.Interrupt(h, context.Canceled) })
}

func outcome(h Request) error {
	_, err := h.Wait()
	return err
}

func requireNothingKept(t require.TestingT, ranks []*Channel) {
	finish(t, ranks)
	for _, c := range ranks {
		require.Empty(t, slices.DeleteFunc(slices.Clone(c.engine.transfers.All()), func(r *request) bool { return r == nil }))
		require.Empty(t, c.engine.unexpected.AllClaimed())
		for _, p := range c.engine.peers {
			require.True(t, p == nil || p.rendezvous == 0 && p.sending == 0 && len(p.cleared) == 0)
		}
	}
}

func TestContextEndsWhatHasNotMatchedWhileThePeerIsStopped(t *testing.T) {
	ranks := newJob(t, 2, nil)
	ranks[1].engine.loop.Lock()
	ctx, cancel := context.WithCancel(t.Context())
	c, synchronous := ranks[0], bound(ctx, sendOp(noise[:8], 1, 0))
	synchronous.Mode = p2p.Synchronous
	requests := []Request{
		c.Irecv(bound(ctx, receiveOp(nil, 1, 0))), c.Irecv(bound(ctx, receiveOp(nil, p2p.AnySource, 0))), c.Isend(synchronous),
		c.Isend(bound(ctx, sendOp(noise[:64<<10], 1, 0))), c.Isend(bound(ctx, sendOp(noise[:1<<20], 1, 0))),
		c.Isend(bound(ctx, sendOp(noise[:1<<20], 0, 5))),
	}
	short := 0
	for h := (Request{}); !h.Pending(); short++ { // until one waits for room
		h = c.Isend(bound(ctx, sendOp(noise[:8], 1, 1)))
		if h.Pending() {
			requests = append(requests, h)
		}
	}
	probed := make(chan error)
	go func() {
		_, _, err := c.Probe(bound(ctx, receiveOp(nil, 1, 9)), true)
		probed <- err
	}()
	pollUntil(c, func(e *Engine) bool { return !e.probes.Empty() })
	cancel()
	for i, h := range requests {
		<-h.Done() // with nobody waiting
		require.ErrorIs(t, outcome(h), context.Canceled, "request %d", i)
	}
	require.ErrorIs(t, <-probed, context.Canceled)
	require.ErrorIs(t, c.Send(bound(ctx, sendOp(nil, 0, 0))), context.Canceled)

	ranks[1].engine.loop.Unlock()
	send(t, c, noise[:3], 1, 2)
	expect(t, ranks[1], noise[:3], 0, 2)
	pollUntil(ranks[1], func(e *Engine) bool { return len(e.unexpected.All()) == short-1 })
	pollUntil(c, func(e *Engine) bool {
		return len(e.unexpected.All()) == 0 && !slices.ContainsFunc(e.transfers.All(), func(r *request) bool { return r != nil })
	})
}

func TestEndedContextTakesNoFastPath(t *testing.T) {
	ranks := onRings(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, ranks[0].Send(bound(ctx, sendOp(noise[:1], 1, 0))), context.Canceled)
	send(t, ranks[0], noise[:8], 1, 0)
	require.ErrorIs(t, ranks[1].Recv(bound(ctx, receiveOp(make([]byte, 8), 0, 0)), new(p2p.Status)), context.Canceled)
	expect(t, ranks[1], noise[:8], 0, 0)
}

func TestReceiverNeverKeepsWhatItReadAfterARevoke(t *testing.T) {
	const size = 1 << 20
	ranks, dst := steppedJob(t, 2), make([]byte, size)
	src := alloc(t, ranks[0], size)
	sent := ranks[0].Isend(sendOp(src, 1, 0))
	settle(ranks[1])
	received := ranks[1].Irecv(receiveOp(dst, 0, 0))
	// The Revoke packet is slow to come.
	ranks[0].engine.peers[1].control = []control{{kind: 0}}
	interrupt(ranks[0], sent)
	copy(src, noise)
	settle(ranks[1])
	require.True(t, received.Pending())

	ranks[0].engine.peers[1].control = ranks[0].engine.peers[1].control[1:]
	requireNothingKept(t, ranks)
	require.ErrorIs(t, outcome(received), errs.Aborted)
}

func TestUnheardRevokeSlowsNoOtherSender(t *testing.T) {
	const size = 1 << 20
	ranks := steppedJob(t, 3)
	ranks[2].engine.peer(0).large.Revoke()
	ranks[0].Irecv(receiveOp(make([]byte, size), 1, 0))
	ranks[1].Isend(sendOp(alloc(t, ranks[1], size), 0, 0))
	finish(t, ranks)
	require.EqualValues(t, 1, sentBy(ranks[1]).Shared.Messages)
}

func TestBufferIsFreeAfterAContextHasEndedItsSend(t *testing.T) {
	const size = 1 << 20
	ranks, dst := newJob(t, 2, nil), make([]byte, size)
	src := alloc(t, ranks[0], size)
	for i := range 20 {
		ctx, cancel := context.WithCancel(t.Context())
		sent := ranks[0].Isend(bound(ctx, sendOp(src, 1, i)))
		_, _, err := ranks[1].Probe(receiveOp(nil, 0, i), true)
		require.NoError(t, err)
		received := ranks[1].Irecv(receiveOp(dst, 0, i))
		cancel()
		sendErr := outcome(sent)
		src[0]++ // -race must not object
		if err := outcome(received); err == nil {
			require.EqualValues(t, i, dst[0])
		} else {
			require.ErrorIs(t, sendErr, context.Canceled)
		}
	}
}

func TestClaimedMessageThatIsRevoked(t *testing.T) {
	for to := range 2 {
		ranks := steppedJob(t, 2)
		sent := ranks[0].Isend(sendOp(noise[:1<<20], to, 0))
		op := receiveOp(make([]byte, 1<<20), 0, 0)
		op.Mode |= p2p.Claiming
		claim, _, err := ranks[to].Probe(op, true)
		require.NoError(t, err)
		interrupt(ranks[0], sent)
		settle(ranks...)
		_, err = claim.Receive(op)
		require.ErrorIs(t, err, errs.Aborted)
		requireNothingKept(t, ranks)
	}
}

// Each message has its own tag. Whenever its send is interrupted, and its buffer then spoiled, a
// receive gets all of it, or ErrAborted, or nothing; and a send that succeeds is received.
func TestSendsThatAreInterruptedAtAnyStep(t *testing.T) {
	sizes := []int{8, EagerLimit + 1, 64 << 10, lmt.MinDirect, 600 << 10}
	seeded.Check(t, func(t *rapid.T) {
		ranks := newJob(t, 2, heapCopier(func(bool) error { return nil }))
		for _, c := range ranks {
			c.engine.Stop()
		}
		prefer(lmt.Direct, ranks[1], 0, lmt.MinDirect)
		memory := func(c *Channel, size int) []byte {
			if rapid.Bool().Draw(t, "in an arena") {
				return alloc(t, c, size)
			}
			return make([]byte, size)
		}
		var sends, receives []Request
		var sources, destinations [][]byte
		startReceive := func() {
			if tag := len(receives); tag < len(sends) {
				destinations = append(destinations, memory(ranks[1], len(sources[tag])))
				receives = append(receives, ranks[1].Irecv(receiveOp(destinations[tag], 0, tag)))
			}
		}
		for range 40 {
			switch step := rapid.IntRange(0, 4).Draw(t, "step"); {
			case step < 2:
				inspect(ranks[step], func(*Engine) {})
			case step == 2:
				startReceive()
			case step == 3 || len(sends) == 0:
				op := sendOp(memory(ranks[0], rapid.SampledFrom(sizes).Draw(t, "size")), 1, len(sends))
				op.Mode = p2p.Synchronous
				copy(op.Buf.Span(), noise[len(sends):])
				sends, sources = append(sends, ranks[0].Isend(op)), append(sources, op.Buf.Span())
			default:
				i := rapid.IntRange(max(len(sends)-3, 0), len(sends)-1).Draw(t, "send")
				if interrupt(ranks[0], sends[i]); !sends[i].Pending() {
					clear(sources[i])
				}
			}
		}
		for len(receives) < len(sends) {
			startReceive()
		}
		settle(ranks...)
		for tag, received := range receives {
			require.False(t, sends[tag].Pending())
			sendErr := outcome(sends[tag])
			if received.Cancel() {
				require.ErrorIs(t, sendErr, context.Canceled)
			} else if err := outcome(received); err != nil {
				require.ErrorIs(t, err, errs.Aborted)
				require.ErrorIs(t, sendErr, context.Canceled)
			} else {
				require.True(t, bytes.Equal(noise[tag:][:len(sources[tag])], destinations[tag]), "message %d is torn", tag)
			}
		}
		requireNothingKept(t, ranks)
	})
}

func TestContextsThatNeverEndAreForgotten(t *testing.T) {
	c := newJob(t, 1, nil)[0]
	kept, cancel := context.WithCancel(t.Context())
	waiting := c.Irecv(bound(kept, receiveOp(nil, 0, 1)))
	for range 10 * idleBindings {
		ctx, cancel := context.WithCancel(t.Context())
		t.Cleanup(cancel)
		require.NoError(t, c.Send(bound(ctx, sendOp(nil, 0, 0))))
	}
	inspect(c, func(e *Engine) { require.LessOrEqual(t, len(e.bindings.all), idleBindings+2) })
	cancel()
	require.ErrorIs(t, outcome(waiting), context.Canceled)
}
