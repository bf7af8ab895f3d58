package ch3

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/lmt"
)

func TestDepartureComesAfterAllThatWasSent(t *testing.T) {
	ranks := newJob(t, 2, nil)
	stays, leaves := ranks[0], ranks[1]
	stays.engine.loop.Lock()
	const messages = 2000 // more than there is room for
	for i := range messages {
		leaves.Isend(sendOp(noise[i:][:100], 0, 0))
	}
	leaves.Isend(sendOp(noise[:1<<20], 0, 1))
	posted := leaves.Irecv(receiveOp(make([]byte, 1<<20), 0, 2))
	leaves.engine.Depart()
	stays.engine.loop.Unlock()

	err := stays.Recv(receiveOp(nil, 1, 7), new(p2p.Status))
	require.ErrorIs(t, err, errs.Closed)
	require.ErrorContains(t, err, "rank 1")
	for i := range messages {
		expect(t, stays, noise[i:][:100], 1, 0)
	}
	expect(t, stays, noise[:1<<20], 1, 1)
	_, _, err = stays.Probe(receiveOp(nil, 1, p2p.AnyTag), true)
	require.ErrorIs(t, err, errs.Closed)

	require.NoError(t, stays.Send(sendOp(noise[:1<<20], 1, 2)), "what it has posted still matches")
	require.NoError(t, outcome(posted))
	require.ErrorIs(t, stays.Send(sendOp(noise[:1<<20], 1, 2)), errs.Closed)
	synchronous := sendOp(nil, 1, 2)
	synchronous.Mode = p2p.Synchronous
	require.ErrorIs(t, stays.Send(synchronous), errs.Closed)
}

func TestDepartureEndsOnlyWhatIsNeeded(t *testing.T) {
	ranks := newJob(t, 3, nil)
	master := ranks[0]
	requests := []Request{master.Irecv(receiveOp(nil, 1, 0)), master.Isend(sendOp(noise[:1<<20], 1, 0)), master.Irecv(receiveOp(nil, 2, 0))}
	wildcard := master.Irecv(receiveOp(nil, p2p.AnySource, 1))
	ranks[1].engine.Depart()
	pollUntil(master, func(e *Engine) bool { return e.Held().Departed(1) != nil && requests[1].request().refused })

	// whileWaiting runs act once WaitAny has enlisted.
	whileWaiting := func(ctx context.Context, requests []Request, act func()) (int, error) {
		go func() {
			pollUntil(master, func(*Engine) bool { return len(requests[0].Waiters()) > 0 })
			act()
		}()
		index, _, err := WaitAny(ctx, "", requests)
		return index, err
	}
	index, err := whileWaiting(context.Background(), requests, func() { send(t, ranks[2], nil, 0, 0) })
	require.NoError(t, err)
	require.Equal(t, 2, index)

	ctx, cancel := context.WithCancel(t.Context())
	_, err = whileWaiting(ctx, requests, cancel)
	require.ErrorIs(t, err, context.Canceled)

	requests[2] = master.Irecv(receiveOp(nil, 2, 0))
	index, err = whileWaiting(context.Background(), requests, ranks[2].engine.Depart)
	require.ErrorIs(t, err, errs.Closed)
	require.Equal(t, 0, index)
	require.True(t, requests[2].Pending())
	require.ErrorIs(t, WaitAll([]p2p.Status(nil), requests), errs.Closed)

	go func() {
		pollUntil(master, func(*Engine) bool { return len(wildcard.Waiters()) > 0 })
		send(t, master, nil, 0, 1)
	}()
	require.NoError(t, outcome(wildcard))
}

func TestGiverDoesNotWaitForARankThatHasDeparted(t *testing.T) {
	ranks := newJob(t, 2, nil)
	inspect(ranks[0], func(e *Engine) { e.mover.Gave(lmt.MaxUnreceived - 100) })
	require.NoError(t, ranks[0].Give(sendOp(alloc(t, ranks[0], 100), 1, 0)))

	block := alloc(t, ranks[0], 100)
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		pollUntil(ranks[0], func(e *Engine) bool { return len(e.loop.Blocked()) > 0 })
		cancel()
	}()
	require.ErrorIs(t, ranks[0].Give(bound(ctx, sendOp(block, 1, 0))), context.Canceled)
	ranks[1].engine.Depart()
	require.NoError(t, ranks[0].Give(sendOp(block, 1, 0)), "the rank still held it")
	require.NoError(t, ranks[0].Give(sendOp(alloc(t, ranks[0], 100), 1, 0)))
}

func TestSurvivorsGiveToEachOtherAndHearOfFinalize(t *testing.T) {
	ranks := newJob(t, 3, nil)
	require.NoError(t, ranks[0].Give(sendOp(alloc(t, ranks[0], 100), 2, 0)))
	inspect(ranks[0], func(e *Engine) { e.mover.Gave(lmt.MaxUnreceived) })
	ranks[0].engine.MarkFailed(2)
	ranks[1].engine.MarkFailed(2)
	require.NoError(t, ranks[0].Give(sendOp(alloc(t, ranks[0], 100), 1, 0)))
	require.ErrorIs(t, ranks[0].Give(sendOp(alloc(t, ranks[0], 100), 2, 0)), errs.Aborted)

	received := make(chan error)
	go func() { received <- ranks[0].Recv(receiveOp(nil, 1, 0), new(p2p.Status)) }()
	pollUntil(ranks[1], func(e *Engine) bool { return e.peer(0).asks })
	_, err := ranks[1].engine.Close(ranks[1].members)
	require.ErrorIs(t, err, errs.Aborted)
	require.ErrorIs(t, <-received, errs.Closed)
}

func TestFailureEndsEveryStageAndSparesTheSurvivors(t *testing.T) {
	ranks := steppedJob(t, 3)
	c, fails, survivor := ranks[0], ranks[1], ranks[2]
	const size = 1 << 20
	var doomed []Request
	for tag := range clearedPerPeer + 2 {
		src := noise[:size]
		if tag == 1 {
			src = alloc(t, fails, size)
		}
		fails.Isend(sendOp(src, 0, tag))
		fails.Irecv(receiveOp([][]byte{alloc(t, fails, size), make([]byte, size)}[tag%2], 0, tag))
		c.Isend(sendOp(noise[:4<<20], 1, tag))
	}
	fails.Isend(sendOp(noise[:size], 0, 99))
	fails.Isend(sendOp(noise[:8], 0, 98))
	settle(fails)
	for tag := range clearedPerPeer + 2 {
		if h := c.Irecv(receiveOp(make([]byte, size), 1, tag)); tag != 1 {
			doomed = append(doomed, h)
		}
	}
	doomed = append(doomed, c.Isend(sendOp(noise[:size], 1, 50)), c.Irecv(receiveOp(nil, 1, 51)), c.Irecv(receiveOp(nil, p2p.AnySource, 52)))
	spared := c.Irecv(receiveOp(make([]byte, size), 2, 0))

	c.engine.MarkFailed(1)
	doomed = append(doomed, c.Isend(sendOp(nil, 1, 0)), c.Irecv(receiveOp(make([]byte, 8), 1, 98)),
		c.Irecv(receiveOp(make([]byte, size), p2p.AnySource, 99)), c.Irecv(receiveOp(nil, p2p.AnySource, 53)))
	for i, h := range doomed {
		require.False(t, h.Pending(), "request %d", i)
		require.ErrorIs(t, outcome(h), errs.Aborted, "request %d", i)
	}
	survivor.Isend(sendOp(noise[:size], 0, 0))
	finish(t, []*Channel{c, survivor})
	require.NoError(t, outcome(spared))

	send(t, survivor, noise[:8], 0, 1)
	c.engine.MarkFailed(2)
	expect(t, c, noise[:8], 2, 1) // its last words
	require.ErrorIs(t, c.Recv(receiveOp(nil, 2, 1), new(p2p.Status)), errs.Aborted)
	_, err := c.engine.Close(c.members)
	require.ErrorIs(t, err, errs.Aborted)
	require.ErrorContains(t, err, "rank 1")
}
