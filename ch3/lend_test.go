package ch3

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
)

// startLent has rank 0 unpack a message from rank 1, and answer in the same slots.
func startLent(t *testing.T, ranks []*Channel, answer []byte) {
	t.Helper()
	ranks[0].Start(receiveOp(make([]byte, midSize), 1, 9))
	startAhead(t, ranks[1], sendOp(noise[999:][:midSize], 0, 9))
	finish(t, ranks)
	startAhead(t, ranks[0], sendOp(answer, 1, 0))
}

// headStartsTo has ranks 2 and 3 send to rank 0, and returns how many got a
// head start, which is how many of its buffers were free. Rank 1 does not move.
func headStartsTo(t *testing.T, ranks []*Channel) (count int) {
	t.Helper()
	var got [4][midSize]byte
	var requests []Request
	for from := 2; from < len(got); from++ {
		requests = append(requests, ranks[0].Start(receiveOp(got[from][:], from, 0)))
		sent := ranks[from].Start(sendOp(noise[from:][:midSize], 0, 0))
		if requests = append(requests, sent); sent.r.ahead {
			count++
		}
	}
	for _, r := range requests {
		for !r.r.done {
			for _, rank := range []int{0, 2, 3} {
				inspect(ranks[rank], func(*Engine) {})
			}
		}
	}
	for from := 2; from < len(got); from++ {
		require.True(t, bytes.Equal(noise[from:][:midSize], got[from][:]), "from rank %d", from)
	}
	return count
}

func TestLentSlotsAreKeptFromOthersAndComeBack(t *testing.T) {
	for name, c := range map[string]struct {
		room int
		late bool
	}{"used": {midSize, false}, "thrown away": {midSize, true}, "truncated": {midSize - 1, false}, "refused": {0, false}} {
		t.Run(name, func(t *testing.T) {
			ranks, dst := steppedJob(t, 4), make([]byte, c.room)
			startLent(t, ranks, noise[:midSize])
			require.Equal(t, 1, headStartsTo(t, ranks), "one buffer is lent")
			if c.late {
				keepOffer(ranks[1])
			}
			ranks[1].Start(receiveOp(dst, 0, 0))
			finish(t, ranks)
			require.True(t, bytes.Equal(noise[:c.room], dst))
			require.Equal(t, 2, headStartsTo(t, ranks), "both buffers are free")
		})
	}
}

func TestSenderChainsOntoAHeadStartInLentSlots(t *testing.T) {
	ranks, first, second := steppedJob(t, 4), make([]byte, eagerLimit+1), make([]byte, 1<<20)
	startLent(t, ranks, noise[1:][:len(first)])
	ranks[1].Start(receiveOp(first, 0, 0))
	ranks[1].Start(receiveOp(second, 0, 1))
	long := ranks[0].Start(sendOp(noise[:len(second)], 1, 1))
	pollPackets(ranks[1])
	pollUntil(ranks[0], func(*Engine) bool { return long.r.at > 0 })
	require.Equal(t, 1, headStartsTo(t, ranks), "one buffer is lent")
	ranks[1].engine.loop.Lock()
	ranks[1].engine.mover.Drain((*driver)(ranks[1].engine)) // stops at the end of the head start
	ranks[1].engine.loop.Unlock()
	require.Equal(t, 2, headStartsTo(t, ranks), "the long message needs no lent slot")
	finish(t, ranks)
	require.True(t, bytes.Equal(noise[1:][:len(first)], first))
	require.True(t, bytes.Equal(noise[:len(second)], second))
	require.Equal(t, 2, headStartsTo(t, ranks), "both buffers are free")
}

func TestAHaloExchangeFindsItsBuffersFree(t *testing.T) {
	const size, rounds = 512 << 10, 10
	ranks, mem := steppedJob(t, 4), make([]byte, 2*size)
	for range rounds {
		for i, c := range ranks {
			c.Start(receiveOp(mem[:size], (i+1)%4, 0))
			c.Start(receiveOp(mem[size:], (i+3)%4, 0))
		}
		for i, c := range ranks {
			c.Start(sendOp(noise[:size], (i+1)%4, 0))
			c.Start(sendOp(noise[:size], (i+3)%4, 0))
		}
		finish(t, ranks)
	}
	for i, c := range ranks {
		for _, to := range []int{(i + 1) % 4, (i + 3) % 4} {
			require.EqualValues(t, rounds, c.engine.peers[to].sent[wayPipeline].Messages, "from %d to %d; the rest went as packets", i, to)
		}
	}
}
