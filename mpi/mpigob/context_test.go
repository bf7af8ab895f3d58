package mpigob_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpigob"
	"github.com/nempi/nempi/mpi/mpitest"
)

// long goes by rendezvous, so its send waits for a receive.
var long = strings.Repeat("x", 1<<20)

// A waitingCall is one that rank 0 of three cannot finish alone.
type waitingCall func(c *mpi.Comm) error

var (
	waitingMessages = map[string]waitingCall{
		"Send":  func(c *mpi.Comm) error { return mpigob.Send(c, long, 1, 0) },
		"Isend": func(c *mpi.Comm) error { return errorOf(mpigob.Isend(c, long, 1, 0).Wait()) },
		"Irecv": func(c *mpi.Comm) error { return errorOf(mpigob.Irecv(c, new(string), 1, 0).Wait()) },
		"Recv": func(c *mpi.Comm) error {
			_, _, err := mpigob.Recv[string](c, 1, 0)
			return err
		},
	}
	waitingCollectives = map[string]waitingCall{
		"Bcast":     func(c *mpi.Comm) error { return errorOf(mpigob.Bcast(c, "", 1)) },
		"Gather":    func(c *mpi.Comm) error { return errorOf(mpigob.Gather(c, "", 0)) },
		"Allgather": func(c *mpi.Comm) error { return errorOf(mpigob.Allgather(c, "")) },
		"Scatter":   func(c *mpi.Comm) error { return errorOf(mpigob.Scatter(c, make([]string, 3), 1)) },
		"Alltoall":  func(c *mpi.Comm) error { return errorOf(mpigob.Alltoall(c, make([]string, 3))) },
		"Reduce":    func(c *mpi.Comm) error { return errorOf(mpigob.Reduce(c, "", join, 0)) },
		"Allreduce": func(c *mpi.Comm) error { return errorOf(mpigob.Allreduce(c, "", join)) },
	}
)

func eachCall(t *testing.T, test func(t *testing.T, call waitingCall), lists ...map[string]waitingCall) {
	for _, calls := range lists {
		for name, call := range calls {
			t.Run(name, func(t *testing.T) { test(t, call) })
		}
	}
}

// mustTimeOut makes a call that no other rank joins.
func mustTimeOut(t *testing.T, c *mpi.Comm, timeout time.Duration, call waitingCall) {
	ctx, cancel := context.WithTimeout(t.Context(), timeout)
	defer cancel()
	require.ErrorIs(t, call(c.WithContext(ctx)), context.DeadlineExceeded)
}

func TestMessagesEndWithTheirContext(t *testing.T) {
	eachCall(t, func(t *testing.T, call waitingCall) {
		mpitest.Run(t, 3, func(c *mpi.Comm) error {
			if c.Rank() == 0 {
				mustTimeOut(t, c, 0, call)
				mustTimeOut(t, c, 10*time.Millisecond, call)
			}
			return c.Barrier()
		})
	}, waitingMessages)
}

func TestACollectiveThatEndsBreaksTheLaterOnes(t *testing.T) {
	eachCall(t, func(t *testing.T, call waitingCall) {
		for _, timeout := range []time.Duration{0, 10 * time.Millisecond} {
			mpitest.Run(t, 3, func(world *mpi.Comm) error {
				c, err := world.Dup()
				require.NoError(t, err)
				if c.Rank() == 0 {
					mustTimeOut(t, c, timeout, call)
				}
				require.NoError(t, world.Barrier())
				for name, later := range waitingCollectives {
					require.ErrorIs(t, later(c), mpi.ErrAborted, name)
				}
				return errorOf(mpigob.Allreduce(world, "", join))
			})
		}
	}, waitingCollectives)
}

// Whichever rank gives up, the others are waiting for it by then, or soon will be.
func TestAReductionEndsWhenAnotherRankGivesUp(t *testing.T) {
	const ranks = 5
	for quitter := range ranks {
		mpitest.Run(t, ranks, func(c *mpi.Comm) error {
			if c.Rank() == quitter {
				mustTimeOut(t, c, 0, waitingCollectives["Allreduce"])
			} else {
				require.ErrorIs(t, errorOf(mpigob.Allreduce(c, long, join)), mpi.ErrAborted)
			}
			return nil
		})
	}
}

func TestANilContext(t *testing.T) {
	eachCall(t, func(t *testing.T, call waitingCall) {
		mpitest.Run(t, 3, func(c *mpi.Comm) error {
			require.ErrorIs(t, call(c.WithContext(nil)), mpi.ErrArg) //nolint:staticcheck // that is the test
			return nil
		})
	}, waitingMessages, waitingCollectives)
}

func TestACallThatNeedsARankInFinalize(t *testing.T) {
	eachCall(t, func(t *testing.T, call waitingCall) {
		mpitest.Run(t, 3, func(c *mpi.Comm) error {
			if c.Rank() == 0 {
				err := call(c)
				require.ErrorIs(t, err, mpi.ErrClosed)
				require.ErrorContains(t, err, "in Finalize")
			}
			return nil
		})
	}, waitingMessages, waitingCollectives)
}

func TestAnIrecvThatNobodyWaitsForOutlastsItsSender(t *testing.T) {
	mpitest.Run(t, 3, func(c *mpi.Comm) error {
		if c.Rank() == 2 {
			_, _, err := mpigob.Recv[string](c, 0, 0)
			return errors.Join(err, mpigob.Send(c, "done", 0, 0))
		} else if c.Rank() == 1 {
			return nil
		}
		var got string
		idle, busy := mpigob.Irecv(c, new(string), 1, 0), mpigob.Irecv(c, &got, 2, 0)
		require.ErrorIs(t, waitingMessages["Recv"](c), mpi.ErrClosed)
		require.NoError(t, mpigob.Send(c, "go", 2, 0))
		index, _, err := mpi.WaitAny(context.Background(), idle, busy)
		require.NoError(t, err)
		require.Equal(t, 1, index)
		require.Equal(t, "done", got)

		done, _, _ := idle.Test()
		require.False(t, done)
		require.ErrorIs(t, errorOf(idle.Wait()), mpi.ErrClosed)
		return nil
	})
}

func TestAnIrecvEndsUnwatched(t *testing.T) {
	mpitest.Run(t, 1, func(c *mpi.Comm) error {
		ctx, cancel := context.WithCancel(t.Context())
		got := "as it was"
		request := mpigob.Irecv(c.WithContext(ctx), &got, mpi.AnySource, 0)
		cancel()
		<-request.Done()
		require.ErrorIs(t, errorOf(request.Wait()), context.Canceled)
		require.Equal(t, "as it was", got)
		return nil
	})
}

func TestAReceiveThatEndsConsumesNothing(t *testing.T) {
	const count = 300
	value := func(i int) string { return long[:i*i] }
	mpitest.Run(t, 2, func(c *mpi.Comm) (err error) {
		r := rand.New(rand.NewPCG(1, 2))
		for i := 0; i < count && err == nil; {
			if c.Rank() == 0 {
				err = mpigob.Send(c, value(i), 1, 0)
				i++
				continue
			}
			var got string
			ctx, cancel := context.WithTimeout(t.Context(), time.Duration(r.IntN(100))*time.Microsecond)
			if r.IntN(2) == 0 {
				got, _, err = mpigob.Recv[string](c.WithContext(ctx), 0, 0)
			} else {
				_, err = mpigob.Irecv(c.WithContext(ctx), &got, 0, 0).Wait()
			}
			cancel()
			if errors.Is(err, context.DeadlineExceeded) {
				require.Empty(t, got)
				err = nil
			} else if err == nil {
				require.Equal(t, len(value(i)), len(got))
				i++
			}
		}
		return err
	})
}
