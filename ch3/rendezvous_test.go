package ch3

import (
	"bytes"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/lmt"
)

// fourPieces is the size of a message that direct copy moves in four.
const fourPieces = 4 << 20

// prefer makes the rank choose a way for its next messages of that size from a peer.
func prefer(way lmt.Way, c *Channel, from int32, size int) {
	inspect(c, func(e *Engine) {
		n := e.peer(from).large
		n.Choose(0, size)
		for range 10 {
			n.Record(0, lmt.Pipeline, size, time.Hour, 0)
		}
		for range 10 {
			n.Record(0, way, size, time.Microsecond, 0)
		}
	})
}

func TestSenderBypassesWhenTheReceiverAsks(t *testing.T) {
	if !hw.CanBypass() {
		t.Skip("this build or processor has no stores that go past the caches")
	}
	for _, c := range []struct{ size, room int }{{lmt.MinDirect, lmt.MinDirect}, {1<<20 + 77, 1<<20 + 77}, {1 << 20, lmt.MinDirect + 3}} {
		ranks, mem := steppedJob(t, 2), make([]byte, c.room+hw.Line)
		prefer(lmt.Bypass, ranks[1], 0, c.room)
		ranks[0].Isend(sendOp(noise[3:][:c.size], 1, 0))
		ranks[1].Irecv(receiveOp(mem[:c.room], 0, 0))
		finish(t, ranks)
		require.EqualValues(t, 1, ranks[0].engine.peers[1].sent[lmt.Bypass].Messages, "%+v", c)
		require.EqualValues(t, 1, sentBy(ranks[0]).Pipelined.Messages, "%+v", c)
		require.True(t, bytes.Equal(noise[3:][:c.room], mem[:c.room]), "%+v", c)
		require.Equal(t, make([]byte, hw.Line), mem[c.room:], "%+v", c)
	}
}

func TestDirectCopyFailsAtAnyPieceOnEitherSide(t *testing.T) {
	for _, failingWrite := range []bool{false, true} {
		for failAt := int32(1); failAt <= 3; failAt++ {
			t.Run(fmt.Sprintf("write=%v/piece=%d", failingWrite, failAt), func(t *testing.T) {
				var pieces atomic.Int32
				failed := make(chan struct{})
				ranks := newJob(t, 2, heapCopier(func(write bool) error {
					if write != failingWrite {
						<-failed // so that the failing side gets its pieces
					} else if pieces.Add(1) == failAt {
						close(failed)
						return syscall.EPERM
					}
					return nil
				}))
				prefer(lmt.Direct, ranks[1], 0, fourPieces)
				onEach(ranks, func(c *Channel) {
					for i := range 2 {
						if message := noise[i:][:fourPieces]; c.Rank() == 0 {
							send(t, c, message, 1, 0)
						} else {
							expect(t, c, message, 0, 0)
						}
					}
				})
				require.Equal(t, failAt, pieces.Load(), "direct copy is not tried again")
				require.EqualValues(t, 2, sentBy(ranks[0]).Pipelined.Messages)
			})
		}
	}
}

func TestReceiverPullsAllFromAnAbsentSender(t *testing.T) {
	ranks := newJob(t, 2, heapCopier(func(bool) error { return nil }))
	prefer(lmt.Direct, ranks[1], 0, fourPieces)
	sent := ranks[0].Isend(sendOp(noise[:fourPieces], 1, 0))
	ranks[0].engine.loop.Lock()
	expect(t, ranks[1], noise[:fourPieces], 0, 0)
	ranks[0].engine.loop.Unlock()
	_, err := sent.Wait()
	require.NoError(t, err)
	require.EqualValues(t, 1, sentBy(ranks[0]).Direct.Messages)
}

func TestFailedReceiveOutlastsTheSendersWrite(t *testing.T) {
	writing, resume := make(chan struct{}), make(chan struct{})
	var once sync.Once
	var resumed atomic.Bool
	ranks := newJob(t, 2, heapCopier(func(write bool) error {
		if !write {
			<-writing
			return nil
		}
		once.Do(func() { close(writing) })
		<-resume
		resumed.Store(true)
		return nil
	}))
	prefer(lmt.Direct, ranks[1], 0, fourPieces)
	dst := make([]byte, fourPieces)
	ranks[0].Isend(sendOp(noise[:fourPieces], 1, 0))
	received := ranks[1].Irecv(receiveOp(dst, 0, 0))
	<-writing
	go ranks[1].engine.Fail(errStopped)
	go func() {
		for range 1000 { // room for a Fail that does not wait to return
			runtime.Gosched()
		}
		close(resume)
	}()
	<-received.Done()
	require.True(t, resumed.Load())
	clear(dst) // a race with any later write
}

func TestReceiveNeverSucceedsWithMemoryThatAFailedSenderTookBack(t *testing.T) {
	ranks := newJob(t, 2, heapCopier(func(bool) error { return nil }))
	prefer(lmt.Direct, ranks[1], 0, fourPieces)
	src := bytes.Clone(noise[:fourPieces])
	sent := ranks[0].Isend(sendOp(src, 1, 0))
	ranks[0].engine.Fail(errStopped)
	_, err := sent.Wait()
	require.ErrorIs(t, err, errStopped)
	clear(src)

	received := ranks[1].Irecv(receiveOp(make([]byte, fourPieces), 0, 0))
	pollUntil(ranks[1], func(e *Engine) bool { return e.received.Messages == 1 && e.pulling.Empty() })
	ranks[1].engine.Fail(errStopped)
	_, err = received.Wait()
	require.ErrorIs(t, err, errStopped)
	runtime.KeepAlive(src)
}

func TestStoppedSendersHoldingEveryCopyBufferBlockNobody(t *testing.T) {
	const stopped, long = 4, 1 << 20
	ranks := newJob(t, stopped+2, nil)
	receiver := ranks[0]
	var receives []Request
	var buffers [][]byte
	for from := 1; from <= stopped; from++ {
		sender := ranks[from]
		sender.engine.Stop() // from now on it moves only when it is polled
		buffers = append(buffers, make([]byte, long))
		sender.Isend(sendOp(noise[from:][:long], 0, 0))
		receives = append(receives, receiver.Irecv(receiveOp(buffers[from-1], from, 0)))
		pollUntil(receiver, func(e *Engine) bool { return e.inbound == from })
		pollUntil(sender, func(e *Engine) bool { return !e.peers[0].packing.Empty() && e.peers[0].packing.First().At > 0 })
	}
	ranks[stopped+1].Isend(sendOp(noise[:long], 0, 0))
	expect(t, receiver, noise[:long], stopped+1, 0)
	for i, received := range receives {
		pollUntil(ranks[i+1], func(e *Engine) bool { return e.requests.pending == 0 })
		_, err := received.Wait()
		require.NoError(t, err)
		assert.True(t, bytes.Equal(noise[i+1:][:long], buffers[i]), "from rank %d", i+1)
	}
}
