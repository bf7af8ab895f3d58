package ch3

import (
	"bytes"
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/seeded"
	"github.com/nempi/nempi/lmt"
)

func synchronousOp(src []byte, to, tag int) *p2p.Op {
	op := sendOp(src, to, tag)
	op.Mode = p2p.Synchronous
	return op
}

func TestASendThatHasLeftIsCancelledWhileItsReceiverMakesNoCall(t *testing.T) {
	ranks := newJob(t, 2, nil)
	for _, size := range []int{0, 8, 64 << 10, 1 << 20} {
		sent := ranks[0].Isend(synchronousOp(noise[:size], 1, 0))
		require.False(t, sent.Cancel())
		sent.StartCancel()
		require.ErrorIs(t, outcome(sent), context.Canceled)
	}
	send(t, ranks[0], noise[:3], 1, 0)
	expect(t, ranks[1], noise[:3], 0, 0)
}

func TestASendToARankInFinalizeIsCancelled(t *testing.T) {
	ranks := steppedJob(t, 2)
	ranks[1].engine.Depart()
	sent := ranks[0].Isend(synchronousOp(nil, 1, 0))
	ranks[0].engine.Locked(func(in Held) { _ = in.Departed(1) })
	settle(ranks...)
	sent.StartCancel()
	require.ErrorIs(t, outcome(sent), context.Canceled)
	requireNothingKept(t, ranks)
}

func TestAClaimedMessageIsNotCancelled(t *testing.T) {
	for to := range 2 {
		ranks, dst := steppedJob(t, 2), make([]byte, 1<<20)
		sent := ranks[0].Isend(sendOp(noise[:len(dst)], to, 0))
		op := receiveOp(dst, 0, 0)
		op.Mode |= p2p.Claiming
		claim, _, err := ranks[to].Probe(op, true)
		require.NoError(t, err)
		sent.StartCancel()
		settle(ranks...)
		claim.Ireceive(op).Detach()
		requireNothingKept(t, ranks)
		require.NoError(t, outcome(sent))
		require.True(t, bytes.Equal(noise[:len(dst)], dst))
	}
}

func TestALateCancelSparesTheNextSendWithItsID(t *testing.T) {
	ranks := steppedJob(t, 2)
	ranks[1].Irecv(receiveOp(nil, 0, 0))
	first := ranks[0].Isend(synchronousOp(nil, 1, 0))
	settle(ranks[1])
	// The Cancel waits for room, while the Done ends the send and frees its id.
	p := ranks[0].engine.peers[1]
	p.control = []control{{kind: 0}}
	first.StartCancel()
	waiting := p.control[1:]
	p.control = nil
	settle(ranks[0])
	require.NoError(t, outcome(first))
	p.control = waiting
	ranks[0].engine.Locked(func(in Held) { in.e.markBusy(p) })

	second := ranks[0].Isend(synchronousOp(nil, 1, 1))
	settle(ranks...)
	ranks[1].Irecv(receiveOp(nil, 0, 1))
	requireNothingKept(t, ranks)
	require.NoError(t, outcome(second))
}

// Each message has its own tag. Whenever it is cancelled, both sides agree on whether it arrived.
func TestSendsThatAreCancelledAtAnyStep(t *testing.T) {
	sizes := []int{8, EagerLimit + 1, 64 << 10, lmt.MinDirect, 600 << 10}
	seeded.Check(t, func(t *rapid.T) {
		ranks := newJob(t, 2, nil)
		for _, c := range ranks {
			c.engine.Stop()
		}
		var sends, receives []Request
		var destinations [][]byte
		startReceive := func() {
			if tag := len(receives); tag < len(sends) {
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
				tag, size := len(sends), rapid.SampledFrom(sizes).Draw(t, "size")
				sends, destinations = append(sends, ranks[0].Isend(synchronousOp(noise[tag:][:size], 1, tag))), append(destinations, make([]byte, size))
			default:
				sends[rapid.IntRange(max(len(sends)-3, 0), len(sends)-1).Draw(t, "send")].StartCancel()
			}
		}
		for len(receives) < len(sends) {
			startReceive()
		}
		settle(ranks...)
		for tag, received := range receives {
			require.False(t, sends[tag].Pending())
			if sendErr := outcome(sends[tag]); received.Cancel() {
				require.ErrorIs(t, sendErr, context.Canceled)
			} else {
				require.NoError(t, sendErr)
				require.NoError(t, outcome(received))
				require.True(t, bytes.Equal(noise[tag:][:len(destinations[tag])], destinations[tag]), "message %d is torn", tag)
			}
		}
		requireNothingKept(t, ranks)
	})
}
