package mpigob_test

import (
	"context"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpigob"
)

// endings are the ways to learn that a request is done. Each calls done before it spends the request, if it can.
var endings = map[string]func(r mpi.Request, done func()) (mpi.Status, error){
	"Wait": func(r mpi.Request, done func()) (mpi.Status, error) {
		defer done()
		return r.Wait()
	},
	"Done": func(r mpi.Request, done func()) (mpi.Status, error) {
		<-r.Done()
		done()
		return r.Wait()
	},
	"Test": func(r mpi.Request, done func()) (mpi.Status, error) {
		defer done()
		for {
			if over, status, err := r.Test(); over {
				return status, err
			}
		}
	},
	"WaitAny": func(r mpi.Request, done func()) (mpi.Status, error) {
		defer done()
		_, status, err := mpi.WaitAny(context.Background(), r)
		return status, err
	},
}

func TestIrecvHasTheValueOnceItIsDone(t *testing.T) {
	for name, end := range endings {
		t.Run(name, func(t *testing.T) {
			run(t, 2, func(c *mpi.Comm) {
				for _, from := range []int{c.Rank(), 1 - c.Rank()} {
					for _, length := range []int{0, 10, 300_000} {
						for _, early := range []bool{false, true} {
							exchangeOne(t, c, from, strings.Repeat("x", length), early, end)
						}
					}
				}
			})
		})
	}
}

// exchangeOne sends a node to peer and receives its own, which is there before the Irecv if early.
func exchangeOne(t *testing.T, c *mpi.Comm, peer int, name string, early bool, end func(mpi.Request, func()) (mpi.Status, error)) {
	got, out := node{Name: "old", Next: list(1)}, &node{Name: name}
	var sent, received mpi.Request
	if early {
		sent = mpigob.Isend(c, out, peer, 3)
		require.NoError(t, errorOf(c.Probe(peer, 3)))
		received = mpigob.Irecv(c, &got, mpi.AnySource, mpi.AnyTag)
	} else {
		received = mpigob.Irecv(c, &got, mpi.AnySource, mpi.AnyTag)
		require.NoError(t, c.Barrier())
		sent = mpigob.Isend(c, out, peer, 3)
	}
	out.Name = "changed"
	status, err := end(received, func() { assert.True(t, got == node{Name: name}) })
	assert.NoError(t, err)
	assert.Equal(t, mpi.Status{Source: peer, Tag: 3, Count: 1, Bytes: status.Bytes}, status)
	assert.Greater(t, status.Bytes, len(name))
	require.NoError(t, mpi.WaitAll(sent, c.Ibarrier()))
}

func TestIrecvsMatchInOrderAndNeedNoGoroutines(t *testing.T) {
	const count = 500
	run(t, 1, func(c *mpi.Comm) {
		got, requests, before := make([]int, count), make([]mpi.Request, count), runtime.NumGoroutine()
		for i := range requests {
			requests[i] = mpigob.Irecv(c, &got[i], 0, 0)
		}
		assert.Less(t, runtime.NumGoroutine(), before+count/10)
		for i := range count {
			require.NoError(t, mpigob.Send(c, i, 0, 0))
		}
		require.NoError(t, mpi.WaitAll(requests...))
		for i, value := range got {
			require.Equal(t, i, value)
		}
	})
}

func TestIrecvLeavesDstUnlessItHasAValue(t *testing.T) {
	run(t, 1, func(c *mpi.Comm) {
		got := []int8{7}
		cancelled := mpigob.Irecv(c, &got, 0, 5)
		assert.True(t, cancelled.Cancel())
		done, status, err := cancelled.Test()
		assert.Equal(t, []any{true, mpi.Status{Source: mpi.AnySource, Tag: mpi.AnyTag}, context.Canceled}, []any{done, status, err})

		for name, end := range endings {
			require.NoError(t, mpigob.Send(c, []int{1, 1000}, 0, 5))
			matched := mpigob.Irecv(c, &got, 0, mpi.AnyTag)
			assert.False(t, matched.Cancel())
			status, err = end(matched, func() {})
			assert.ErrorIs(t, err, mpi.ErrTypeMismatch, name)
			assert.ErrorContains(t, err, "mpigob: Irecv from rank 0, tag 5", name)
			assert.Equal(t, mpi.Status{Tag: 5, Bytes: status.Bytes}, status, name)
		}

		status, err = mpigob.Irecv(c, &got, mpi.ProcNull, 0).Wait()
		assert.NoError(t, err)
		assert.Equal(t, mpi.Status{Source: mpi.ProcNull, Tag: mpi.AnyTag}, status)
		assert.Equal(t, []int8{7}, got)
	})
}

// asker's decoding method calls the library, which it could not under the rank's lock.
type asker struct{ Answer string }

var askerComm *mpi.Comm

func (*asker) GobEncode() ([]byte, error) { return []byte{1}, nil }

func (a *asker) GobDecode([]byte) (err error) {
	a.Answer, _, err = mpigob.Recv[string](askerComm, 0, 1)
	return err
}

func TestDecodingMayBlock(t *testing.T) {
	run(t, 1, func(c *mpi.Comm) {
		askerComm = c
		var slow asker
		var answer string
		blocked, later := mpigob.Irecv(c, &slow, 0, 0), mpigob.Irecv(c, &answer, 0, 0)
		require.NoError(t, mpi.WaitAll(mpigob.Isend(c, &asker{}, 0, 0), mpigob.Isend(c, "yes", 0, 0)))
		<-later.Done()
		require.NoError(t, mpi.WaitAll(mpigob.Isend(c, answer, 0, 1), blocked, later))
		assert.Equal(t, "yes", slow.Answer)
	})
}

func TestRequestsWithBadArguments(t *testing.T) {
	run(t, 1, func(c *mpi.Comm) {
		var got int
		for i, r := range []mpi.Request{
			mpigob.Irecv(nil, &got, 0, 0), mpigob.Irecv[int](c, nil, 0, 0), mpigob.Irecv(c, &got, 1, 0), mpigob.Irecv(c, &got, 0, -1),
			mpigob.Isend(nil, 1, 0, 0), mpigob.Isend(c, 1, mpi.AnySource, 0), mpigob.Isend(c, func() {}, 0, 0),
		} {
			assert.ErrorIs(t, errorOf(r.Wait()), mpi.ErrArg, i)
		}
		freed, err := c.Dup()
		require.NoError(t, err)
		require.NoError(t, freed.Free())
		assert.ErrorIs(t, errorOf(mpigob.Irecv(freed, &got, 0, 0).Wait()), mpi.ErrClosed)
		assert.ErrorIs(t, errorOf(mpigob.Reduce(freed, "", join, 0)), mpi.ErrClosed)
	})
}
