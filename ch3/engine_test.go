package ch3

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/ch3/unexpected"
	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/job/placetest"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/shmseg"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var errStopped = errors.New("the test has stopped the rank")

// newJob returns each rank's end of a channel of them all.
func newJob(t interface{ Cleanup(func()) }, size int, copier lmt.Copier) (ranks []*Channel) {
	members := make([]int32, size)
	for rank, segment := range shmseg.OnHeap(placetest.Place(0, size)) {
		members[rank] = int32(rank)
		e := New(placetest.Place(rank, size), segment, copier, nil)
		c := e.Channel(FirstContext, rank, members)
		ranks = append(ranks, &c)
		t.Cleanup(func() {
			e.Fail(errStopped)
			e.Stop()
		})
	}
	return ranks
}

func onEach(ranks []*Channel, main func(*Channel)) {
	var all sync.WaitGroup
	for _, c := range ranks {
		all.Go(func() { main(c) })
	}
	all.Wait()
}

var noise = func() []byte {
	b := make([]byte, 5<<20)
	_, _ = rand.NewChaCha8([32]byte{1}).Read(b)
	return b
}()

func sendOp(src []byte, to, tag int) *p2p.Op {
	return &p2p.Op{Buf: layout.Dense(src, layout.Byte), Rank: to, Tag: tag}
}

func receiveOp(dst []byte, from, tag int) *p2p.Op {
	return &p2p.Op{Buf: layout.Dense(dst, layout.Byte), Rank: from, Tag: tag, Mode: p2p.Receive}
}

func send(t *testing.T, c *Channel, src []byte, to, tag int) {
	assert.NoError(t, c.Send(sendOp(src, to, tag)))
}

// expect receives a message, and checks its bytes.
func expect(t *testing.T, c *Channel, want []byte, from, tag int) {
	dst, status := make([]byte, len(want)), p2p.Status{}
	assert.NoError(t, c.Recv(receiveOp(dst, from, tag), &status))
	assert.True(t, bytes.Equal(want, dst[:status.Bytes]), "wrong bytes from rank %d, tag %d: %d of %d", from, tag, status.Bytes, len(want))
}

// inspect runs f under the rank's lock, after a poll.
func inspect(c *Channel, f func(*Engine)) {
	c.engine.loop.Lock()
	defer c.engine.leave()
	c.engine.loop.Poll()
	f(c.engine)
}

func sentBy(c *Channel) (t diag.Traffic) {
	c.engine.Locked(func(in Held) { in.Sent(&t) })
	return t
}

// pollUntil polls the rank until state is true.
func pollUntil(c *Channel, state func(*Engine) bool) {
	for reached := false; !reached; runtime.Gosched() {
		inspect(c, func(e *Engine) { reached = state(e) })
	}
}

// onRings returns two ranks whose fast paths are open from rank 0 to rank 1.
func onRings(t *testing.T) []*Channel {
	ranks := newJob(t, 2, nil)
	for range 40 {
		send(t, ranks[0], nil, 1, 0)
		expect(t, ranks[1], nil, 0, 0)
	}
	require.True(t, ranks[0].TrySend(sendOp(nil, 1, 0)))
	expect(t, ranks[1], nil, 0, 0)
	return ranks
}

func TestFastPathOvertakesNothing(t *testing.T) {
	ranks := onRings(t)
	sender, receiver := ranks[0], ranks[1]

	early := make([]byte, 8)
	posted := receiver.Irecv(receiveOp(early, p2p.AnySource, p2p.AnyTag))
	send(t, sender, noise[:8], 1, 7)
	send(t, sender, noise[8:16], 1, 7)
	expect(t, receiver, noise[8:16], 0, 7)
	require.NoError(t, WaitAll([]p2p.Status(nil), []Request{posted}))
	require.Equal(t, noise[:8], early, "a posted receive comes first")

	send(t, sender, noise[:8], 1, 7)
	pollUntil(receiver, func(e *Engine) bool { return len(e.unexpected.All()) == 1 })
	send(t, sender, noise[8:16], 1, 7)
	expect(t, receiver, noise[:8], 0, 7)
	expect(t, receiver, noise[8:16], 0, 7)

	// A short message would fit where the backlog's first does not.
	var sends []Request
	for i := range 20 {
		sends = append(sends, sender.Isend(sendOp(noise[i:][:EagerLimit-1000], 1, 7)))
	}
	require.False(t, sender.TrySend(sendOp(nil, 1, 7)))
	for i := range sends {
		expect(t, receiver, noise[i:][:EagerLimit-1000], 0, 7)
	}
}

// Every goroutine has a tag of its own, and they all share pooled requests and waiters.
func TestManyGoroutinesAndSizes(t *testing.T) {
	sizes := []int{0, 8, 33, 3000, EagerLimit, EagerLimit + 1, 8, lmt.MinDirect - 1, lmt.MinDirect, 300 << 10}
	for name, copier := range map[string]lmt.Copier{"pipeline": nil, "direct": heapCopier(func(bool) error { return nil })} {
		t.Run(name, func(t *testing.T) {
			const size, goroutines, rounds = 4, 4, 120
			onEach(newJob(t, size, copier), func(c *Channel) {
				var all sync.WaitGroup
				for tag := range goroutines {
					message := func(from, round int) []byte { return noise[round<<8|from<<4|tag:][:sizes[(round+tag)%len(sizes)]] }
					all.Go(func() {
						for round := range rounds {
							sent := c.Isend(sendOp(message(c.Rank(), round), (c.Rank()+tag)%size, tag))
							from := (c.Rank() - tag + size) % size
							expect(t, c, message(from, round), from, tag)
							_, err := sent.Wait()
							assert.NoError(t, err)
						}
					})
				}
				all.Wait()
			})
		})
	}
}

func TestTransfersCompleteWithNoFurtherCall(t *testing.T) {
	ranks, dst := newJob(t, 2, nil), make([]byte, 1<<20)
	sent := ranks[0].Isend(sendOp(noise[:len(dst)], 1, 0))
	received := ranks[1].Irecv(receiveOp(dst, 0, 0))
	for !received.complete() || !sent.complete() {
		runtime.Gosched()
	}
	<-sent.Done()
	<-received.Done()
	require.True(t, bytes.Equal(noise[:len(dst)], dst))
}

func TestStaleHandleLeavesTheNextOperationAlone(t *testing.T) {
	c := newJob(t, 1, nil)[0]
	stale := c.Irecv(receiveOp(nil, 0, 0))
	require.True(t, stale.Cancel())
	_, err := stale.Wait()
	require.ErrorIs(t, err, context.Canceled)

	next := c.Irecv(receiveOp(nil, 0, 1))
	require.Same(t, stale.request(), next.request())
	require.False(t, stale.Cancel())
	send(t, c, nil, 0, 1)
	status, err := stale.Wait()
	require.NoError(t, err)
	require.Equal(t, p2p.NoStatus(), status)
	status, err = next.Wait()
	require.NoError(t, err)
	require.Equal(t, 1, status.Tag)
}

func TestCancelledSendsLeaveTheRestInOrder(t *testing.T) {
	ranks := newJob(t, 2, nil)
	var kept [][]byte
	for i := range 1000 {
		message := noise[i:][:8]
		if sent := ranks[0].Isend(sendOp(message, 1, 0)); i%3 != 0 || !sent.Cancel() {
			kept = append(kept, message)
		}
	}
	require.Less(t, len(kept), 1000)
	for _, message := range kept {
		expect(t, ranks[1], message, 0, 0)
	}
}

func TestUnexpectedDataIsBoundedAndALaterMessageStillMatches(t *testing.T) {
	const bound, messages = 64 << 20, 80 << 20 / EagerLimit
	ranks := newJob(t, 2, nil)
	var sends []Request
	for i := range messages {
		sends = append(sends, ranks[0].Isend(sendOp(noise[i:][:EagerLimit], 1, 0)))
	}
	sends = append(sends, ranks[0].Isend(sendOp(noise[:8], 1, 1)))
	expect(t, ranks[1], noise[:8], 0, 1)
	inspect(ranks[1], func(e *Engine) {
		held := 0
		for _, m := range e.unexpected.All() {
			held += cap(unexpected.Open(m, new(packet.Envelope)))
		}
		require.Equal(t, messages, len(e.unexpected.All()))
		require.LessOrEqual(t, held, bound)
	})
	done, _, _ := sends[messages-1].Test()
	require.False(t, done, "a send past the bound waits")
	for i := range messages {
		expect(t, ranks[1], noise[i:][:EagerLimit], 0, 0)
	}
	require.NoError(t, WaitAll([]p2p.Status(nil), sends))
	require.Zero(t, ranks[0].engine.shm.Throttled(1))
}

func TestCloseFinishesWhatHasMatchedAndReportsTheRest(t *testing.T) {
	const size, long = 3, 1 << 20
	onEach(newJob(t, size, nil), func(c *Channel) {
		to, from, dst := (c.Rank()+1)%size, (c.Rank()+size-1)%size, make([]byte, long)
		for range 500 { // so that the rest start in the backlog
			assert.NoError(t, c.Detach(sendOp(nil, to, 3)))
		}
		matched := []Request{c.Irecv(receiveOp(dst, from, 0)), c.Isend(sendOp(noise[:long], to, 0))}
		lonely := []Request{c.Irecv(receiveOp(nil, from, 1)), c.Isend(sendOp(noise[:long], to, 2))}
		unmatched, err := c.engine.Close(c.members)
		assert.NoError(t, err)
		assert.Len(t, unmatched, 501)
		assert.True(t, slices.ContainsFunc(unmatched, func(m packet.Envelope) bool { return int(m.From) == from && m.Key.Tag == 2 && m.Size == long }))
		assert.NoError(t, WaitAll([]p2p.Status(nil), matched))
		assert.True(t, bytes.Equal(noise[:long], dst))
		for _, r := range lonely {
			_, err := r.Wait()
			assert.ErrorIs(t, err, errs.Closed)
		}
	})
}

func TestFailEndsRequestsAtEveryStage(t *testing.T) {
	ranks, long := newJob(t, 2, nil), noise[:1<<20]
	c := ranks[0]
	for range clearedPerPeer + 2 {
		ranks[1].Isend(sendOp(long, 0, 0))
	}
	ranks[1].engine.Fail(errStopped) // it will never answer
	requests := []Request{c.Irecv(receiveOp(nil, 1, 1)), c.Isend(sendOp(long, 0, 2))}
	for range clearedPerPeer + 2 {
		requests = append(requests, c.Irecv(receiveOp(make([]byte, len(long)), 1, 0)))
	}
	pollUntil(c, func(e *Engine) bool { return e.inbound == clearedPerPeer+2 })
	for range 1000 {
		requests = append(requests, c.Isend(sendOp(long, 1, 0)))
	}
	c.engine.Fail(errStopped)
	for _, r := range requests {
		_, err := r.Wait()
		require.ErrorIs(t, err, errStopped)
	}
	inspect(c, func(e *Engine) { require.Zero(t, e.requests.pending) })
}
