package am_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/am"
	"github.com/nempi/nempi/mpi/internal/core"
)

// Ranks give up at random moments. Each endpoint is then made on every rank, or on none.
func TestOpenEndsWithItsContext(t *testing.T) {
	for _, hosts := range [][]int{nil, {0, 0, 1}} {
		require.NoError(t, inProcess(t, core.Local{Size: 3, Hosts: hosts}, func(c *mpi.Comm) error {
			random := rand.New(rand.NewPCG(1, uint64(c.Rank())))
			for round := range scaled(120) {
				dup, err := c.Dup()
				must.NoError(err)
				ctx, cancel := context.WithTimeout(context.Background(), time.Duration(random.IntN(4000<<(round%12))))
				e, err := am.Open(dup.WithContext(ctx), handlers{"h": ignore})
				cancel()
				must.True(err == nil || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, mpi.ErrAborted), "%v", err)
				opened := err == nil
				anyOpened, err := mpi.AllreduceValue(c, opened, mpi.Any)
				must.NoError(err)
				must.Equal(anyOpened, opened)
				if opened {
					must.NoError(errors.Join(e.Send(0, "h", nil, nil), e.Quiesce(), e.Close()))
				}
				must.NoError(dup.Free())
			}
			return nil
		}))
	}
}

// A handler of a rank in Finalize may still send what another rank waits for.
func TestARankDepartsOnlyOnceItsEndpointsAreClosed(t *testing.T) {
	everywhere(t, 2, func(c *mpi.Comm) error {
		e := open(c, handlers{"echo": func(_ *am.Endpoint, m am.Message) { must.NoError(mpi.Send(c, m.Payload, m.Source, 0)) }})
		if c.Rank() == 1 {
			return nil
		}
		for range 50 {
			must.NoError(e.Send(1, "echo", nil, []byte{1}))
			must.NoError(errOf(mpi.Recv(c, []byte{0}, 1, 0)))
		}
		must.NoError(e.Close())
		must.ErrorIs(errOf(mpi.Recv(c, []byte{0}, 1, 0)), mpi.ErrClosed)
		return nil
	})
}

func TestCallsThatNeedAFailedRank(t *testing.T) {
	const victim = 1
	for _, hosts := range [][]int{nil, {0, 1, 2}} {
		var engines [3]*ch3.Engine
		var posted, answered, finalized sync.WaitGroup
		for _, group := range []*sync.WaitGroup{&posted, &answered, &finalized} {
			group.Add(2)
		}
		err := inProcess(t, core.Local{Size: 3, Hosts: hosts}, func(c *mpi.Comm) error {
			own, long, other := (*core.Comm)(c), make([]byte, 1<<20), 2-c.Rank()
			engines[c.Rank()] = own.PointToPoint().Engine()
			h := handlers{"h": ignore, "stuck": func(*am.Endpoint, am.Message) { finalized.Wait() }}
			e, unclosed := open(c, h), open(c, h)
			defer finalized.Wait()
			if c.Rank() == victim {
				posted.Wait()
				e.Post(0, "h", nil, all(long)) // whose payload may never come
				engines[victim].Fail(os.ErrProcessDone)
				engines[0].MarkFailed(victim)
				engines[2].MarkFailed(victim)
				return os.ErrProcessDone
			}
			defer finalized.Done()
			_, stuck := e.Post(victim, "stuck", nil, all(long[:1]))
			sent, handled := e.Post(victim, "h", nil, all(long))
			posted.Done()
			for i, err := range []error{
				e.Quiesce(), errOf(stuck.Wait()), errOf(sent.Wait()), errOf(handled.Wait()),
				e.Send(victim, "h", nil, nil), e.Send(victim, "h", nil, long), e.Close(),
			} {
				must.ErrorIs(err, mpi.ErrAborted, "call %d", i)
			}
			must.NoError(mpi.WaitAll(unclosed.Post(other, "h", nil, all(long))))
			answered.Done()
			answered.Wait()
			must.ErrorIs(own.World().Close(), mpi.ErrAborted)
			return os.ErrProcessDone
		})
		require.ErrorIs(t, err, os.ErrProcessDone)
	}
}
