package tests

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

// It prints how late the calls end, which no test may hold to a time.
func TestCallsEndByTheirContextWhileThePeerIsStopped(t *testing.T) {
	for _, env := range []string{"NEMPI_TRANSPORT=auto", "NEMPI_TRANSPORT=tcp", "GOMAXPROCS=1"} {
		t.Run(env, func(t *testing.T) {
			jobtest.Job{Ranks: 2, Env: []string{env}}.Run(t, func(c *mpi.Comm) error {
				pid, dup := ok(mpi.BcastValue(c, os.Getpid(), 1)), ok(c.Dup())
				if c.Rank() == 1 {
					signal(c, 0)
					await(c, 0)
					expect(c, pattern(mib, 1), 0, 1)
					return nil
				}
				await(c, 1)
				stop(pid)
				var late []time.Duration
				for _, call := range []func(context.Context) error{
					func(ctx context.Context) error { return mpi.Send(c.WithContext(ctx), make([]byte, 64*kib), 1, 0) },
					func(ctx context.Context) error { return mpi.Send(c.WithContext(ctx), make([]byte, 64*mib), 1, 0) },
					func(ctx context.Context) error {
						return mpi.Send(c.WithContext(ctx), ok(mpi.Alloc[byte](c, mib)), 1, 0)
					},
					func(ctx context.Context) error { return mpi.Ssend(c.WithContext(ctx), []int{1}, 1, 0) },
					func(ctx context.Context) error {
						return mpi.WaitAll(mpi.Irecv(c.WithContext(ctx), []int{1}, mpi.AnySource, 0))
					},
					func(ctx context.Context) error { return dup.WithContext(ctx).Barrier() },
				} {
					ctx, cancel := context.WithTimeout(context.Background(), 20*time.Millisecond)
					must.ErrorIs(call(ctx), context.DeadlineExceeded)
					deadline, _ := ctx.Deadline()
					late = append(late, time.Since(deadline))
					cancel()
				}
				fmt.Println("the latest ended", slices.Max(late), "after its deadline")
				must.NoError(unix.Kill(pid, unix.SIGCONT))
				signal(c, 1)
				return mpi.Send(c, pattern(mib, 1), 1, 1)
			})
		})
	}
}
