package ch3

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/unexpected"
	"github.com/nempi/nempi/nemesis"
)

// flood has rank 0 send rank 1 messages of n bytes, of which it receives none, until it has that throttle.
func flood(ranks []*Channel, n int, until nemesis.Throttle) (sends []Request) {
	for ranks[1].engine.throttled < until {
		for range 4 {
			sends = append(sends, ranks[0].Isend(sendOp(noise[:n], 1, 0)))
		}
		inspect(ranks[1], func(*Engine) {})
		inspect(ranks[0], func(*Engine) {})
	}
	return sends
}

func TestOnlySmallMessagesMakeASmallSendWait(t *testing.T) {
	ranks := steppedJob(t, 2)
	leaves := func(n int) bool {
		sent := ranks[0].Isend(sendOp(noise[:n], 1, 1))
		for sent.request().stage == stageBacklog {
			inspect(ranks[1], func(*Engine) {})
			inspect(ranks[0], func(*Engine) {})
		}
		return sent.complete()
	}
	flood(ranks, EagerLimit, unexpected.ThrottleLong)
	require.False(t, leaves(unexpected.SmallLimit+1))
	require.True(t, leaves(unexpected.SmallLimit))

	require.Greater(t, len(flood(ranks, unexpected.SmallLimit, unexpected.ThrottleAll)), 45<<10)
	require.False(t, leaves(0))
	ranks[0].engine.Locked(func(in Held) {
		for _, p := range in.Pending() {
			require.Equal(t, p.Op.Buf.Size() <= unexpected.SmallLimit, p.Throttled, "%d bytes", p.Op.Buf.Size())
		}
	})
}

func TestAnEnvelopeIsSmall(t *testing.T) {
	require.EqualValues(t, 96, reflect.TypeFor[unexpected.Message]().Size())
}

func TestAShortSynchronousSendTakesTwoHops(t *testing.T) {
	ranks, op := steppedJob(t, 2), sendOp(noise[:unexpected.SmallLimit], 1, 0)
	op.Mode = p2p.Synchronous
	received, sent := ranks[1].Irecv(receiveOp(make([]byte, unexpected.SmallLimit), 0, 0)), ranks[0].Isend(op)
	inspect(ranks[1], func(*Engine) { require.True(t, received.complete()) })
	require.False(t, sent.complete())
	inspect(ranks[0], func(*Engine) { require.True(t, sent.complete()) })
}

// An active message's receipt is such a receive, and is an RTS while its rank throttles.
func TestAnUncancellableReceiveTakesAnRTSThatCameFirst(t *testing.T) {
	ranks, op := steppedJob(t, 2), receiveOp(make([]byte, 1), 0, 0)
	op.Mode |= p2p.Uncancellable
	ranks[1].engine.shm.Throttle(unexpected.ThrottleAll)
	ranks[0].Isend(sendOp(noise[:1], 1, 0))
	keepOffer(ranks[1])
	received := ranks[1].Irecv(op)
	finish(t, ranks)
	require.True(t, received.complete())
	require.Equal(t, noise[:1], op.Buf.Span())
	require.False(t, ranks[1].Irecv(op).Cancel())
}
