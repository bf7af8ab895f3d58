package mpi_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
)

// endlessCalls are the point-to-point calls that wait for rank 1, which does nothing with tag 0.
var endlessCalls = map[string]func(c *mpi.Comm) error{
	"Send":      func(c *mpi.Comm) error { return mpi.Send(c, make([]byte, large), 1, 0) },
	"Ssend":     func(c *mpi.Comm) error { return mpi.Ssend(c, []int{1}, 1, 0) },
	"SendView":  func(c *mpi.Comm) error { return mpi.SendView(c, mpi.Strided(make([]byte, 2*large), large, 1, 2), 1, 0) },
	"Isend":     func(c *mpi.Comm) error { return errOf(mpi.Isend(c, make([]byte, 20<<10), 1, 0).Wait()) },
	"Issend":    func(c *mpi.Comm) error { return mpi.WaitAll(mpi.Issend(c, []int{1}, 1, 0)) },
	"Recv":      func(c *mpi.Comm) error { return errOf(mpi.Recv(c, []int{1}, 1, 0)) },
	"RecvValue": func(c *mpi.Comm) error { return errOf2(mpi.RecvValue[int](c, 1, 0)) },
	"RecvView":  func(c *mpi.Comm) error { return errOf(mpi.RecvView(c, mpi.Whole([]int{1}), 1, 0)) },
	"RecvAppend": func(c *mpi.Comm) error {
		return errOf2(mpi.RecvAppend[int](c, nil, 1, 0))
	},
	"Irecv": func(c *mpi.Comm) error {
		return errOf2(mpi.WaitAny(context.Background(), mpi.Irecv(c, []int{1}, 1, 0)))
	},
	"IrecvAppend": func(c *mpi.Comm) error { return errOf(mpi.IrecvAppend(c, new([]int), 1, 0).Wait()) },
	"Sendrecv":    func(c *mpi.Comm) error { return errOf(mpi.Sendrecv(c, []int{1}, 1, 0, make([]int, large), 1, 0)) },
	"Take":        func(c *mpi.Comm) error { return errOf2(mpi.Take[int](c, 1, 0)) },
	"Probe":       func(c *mpi.Comm) error { return errOf(c.Probe(1, 0)) },
	"Mprobe":      func(c *mpi.Comm) error { return errOf2(c.Mprobe(1, 0)) },
}

func TestContextEndsEveryWait(t *testing.T) {
	run(t, 2, pair(func(c *mpi.Comm) {
		for name, wait := range endlessCalls {
			ctx, cancel := context.WithTimeout(context.Background(), 2*time.Millisecond)
			err := wait(c.WithContext(ctx))
			cancel()
			must.ErrorIs(err, context.DeadlineExceeded, name)
			must.ErrorContains(err, "mpi: "+name, name)
			must.ErrorIs(wait(c.WithContext(ctx)), context.DeadlineExceeded, name)
			must.ErrorIs(wait(c.WithContext(nil)), mpi.ErrArg, name) //nolint:staticcheck // that is the test
		}
		signal(c, 1)
	}, func(c *mpi.Comm) { await(c, 0) }))
}

func TestWaitForARankInFinalizeIsErrClosed(t *testing.T) {
	run(t, 2, pair(func(c *mpi.Comm) {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		for _, c := range []*mpi.Comm{c, c.WithContext(ctx)} {
			for name, wait := range endlessCalls {
				err := wait(c)
				must.ErrorIs(err, mpi.ErrClosed, name)
				must.ErrorContains(err, "rank 1 of the job is in Finalize", name)
			}
		}
		must.ErrorContains(endlessCalls["Recv"](c), "it did send tag 1")
		for _, size := range sizes {
			expect(c, pattern(size, 0), 1, 1)
		}
	}, func(c *mpi.Comm) {
		for _, size := range sizes {
			must.NoError(mpi.Bsend(c, pattern(size, 0), 0, 1))
		}
	}))
}

func TestMasterHoldsReceivesForWorkersThatHaveFinished(t *testing.T) {
	const workers = 3
	run(t, 1+workers, func(c *mpi.Comm) error {
		if c.Rank() > 0 {
			await(c, 0)
			return mpi.SendValue(c, c.Rank(), 0, 0)
		}
		results, requests := make([]int, workers), make([]mpi.Request, workers)
		for i := range requests {
			requests[i] = mpi.Irecv(c, results[i:][:1], 1+i, 0)
		}
		for i := range requests {
			go signal(c, 1+i)
			index, _, err := mpi.WaitAny(context.Background(), requests...)
			must.Equal(i, ok(index, err))
			requests[i] = mpi.Irecv(c, results[i:][:1], 1+i, 0)
			must.ErrorIs(errOf(c.Probe(1+i, 1)), mpi.ErrClosed)
			mustBePending(requests[i])
		}
		for _, r := range requests {
			must.True(r.Cancel())
		}
		must.Equal([]int{1, 2, 3}, results)
		return nil
	})
}

func TestBoundHandleIsTheSameCommunicator(t *testing.T) {
	require.Nil(t, (*mpi.Comm)(nil).WithContext(t.Context()))
	require.ErrorIs(t, mpi.SendValue(new(mpi.Comm).WithContext(t.Context()), 1, 0, 0), mpi.ErrArg)
	run(t, 2, func(c *mpi.Comm) error {
		ctx, cancel := context.WithCancel(context.Background())
		dup := ok(c.Dup())
		bound, peer := dup.WithContext(ctx), 1-c.Rank()
		must.Equal([]int{c.Rank(), 2}, []int{bound.Rank(), bound.Size()})
		must.NoError(mpi.Bsend(bound, pattern(large, 0), peer, 0))
		must.NoError(mpi.SendValue(dup, 7, peer, 1))
		must.Equal(7, value[int](bound, peer, 1))
		cancel()
		must.ErrorIs(errOf(mpi.Recv(bound, make([]byte, large), peer, 0)), context.Canceled)
		expect(bound.WithContext(context.Background()), pattern(large, 0), peer, 0)

		must.ErrorIs(c.WithContext(ctx).Free(), mpi.ErrArg)
		must.NoError(bound.Free())
		must.ErrorIs(mpi.SendValue(dup, 7, peer, 1), mpi.ErrClosed)
		return nil
	})
}
