package tests

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

// withoutLauncher is a wrapper that hides mpirun from its program.
var withoutLauncher = []string{"env", "-u", "PMI_FD"}

// keepSignalling sends this process SIGTERM until it dies, or for so long.
func keepSignalling(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		ok(0, syscall.Kill(os.Getpid(), syscall.SIGTERM))
	}
}

func TestASecondSignal(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		wrap   []string
		lasts  time.Duration
		status int
	}{
		"is ignored under a launcher": {nil, 300 * time.Millisecond, 0},
		"ends a program without one":  {withoutLauncher, time.Hour, 143},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result := jobtest.Job{Ranks: 1, Wrap: test.wrap}.Exec(t, func() {
				mpi.RunContext(func(ctx context.Context, _ *mpi.Comm) error {
					must.NoError(ctx.Err())
					ok(0, syscall.Kill(os.Getpid(), syscall.SIGINT))
					<-ctx.Done()
					must.ErrorIs(context.Cause(ctx), context.Canceled)
					fmt.Println(context.Cause(ctx))
					keepSignalling(test.lasts)
					return nil
				})
			})
			require.Equal(t, "stopped by SIGINT\n", result.Stdout)
			require.Equal(t, test.status, result.Status, result.Stderr)
		})
	}
}

func TestSignalsActAsUsualAfterRunContext(t *testing.T) {
	t.Parallel()
	result := jobtest.Job{Ranks: 1}.Exec(t, func() {
		mpi.RunContext(func(context.Context, *mpi.Comm) error { return nil })
		killWith(os.Getpid(), syscall.SIGTERM)
	})
	require.Equal(t, 143, result.Status, result.Stderr)
}

func TestASignalDuringInitEndsTheContext(t *testing.T) {
	t.Parallel()
	gate := filepath.Join(os.Getenv("GATES"), "gate")
	job := jobtest.Job{Ranks: 2}
	if !jobtest.IsRank() {
		dir := t.TempDir()
		job.Env = []string{"GATES=" + dir}
		require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "gate"), 0o600))
	}
	result := job.Exec(t, func() {
		if os.Getenv("PMI_RANK") == "1" {
			ok(os.ReadFile(gate)) // which holds rank 0 in Init
		} else {
			go func() {
				for os.Getenv("PMI_FD") != "" { // Init takes it away
					time.Sleep(time.Millisecond)
				}
				ok(0, syscall.Kill(os.Getpid(), syscall.SIGTERM))
				ok(0, os.WriteFile(gate, nil, 0))
			}()
		}
		mpi.RunContext(func(ctx context.Context, c *mpi.Comm) error {
			if c.Rank() == 0 {
				<-ctx.Done()
			}
			return c.Barrier()
		})
	})
	require.Equal(t, jobtest.Result{}, result)
}
