package main

import (
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpitest"
	"github.com/nempi/nempi/tests/jobtest"
)

func TestCountsPrimes(t *testing.T) {
	// The last has a short final task with no primes in it.
	for limit, primes := range map[int]int{0: 0, 2: 0, 100: 25, 500_001: 41538} {
		for _, ranks := range []int{1, 2, 3, 7} {
			var out strings.Builder
			mpitest.Run(t, ranks, func(world *mpi.Comm) error { return run(world, limit, time.Minute, &out) })
			require.Contains(t, "\n"+out.String(), fmt.Sprintf("\n%d primes below %d\n", primes, limit), "on %d ranks", ranks)
		}
	}
}

func TestBadFlags(t *testing.T) {
	mpitest.Run(t, 1, func(world *mpi.Comm) error {
		require.ErrorContains(t, run(world, -1, time.Minute, io.Discard), "-below must be at least 0")
		require.ErrorContains(t, run(world, 1, 0, io.Discard), "-deadline must be more than 0")
		return nil
	})
}

// There are 41538 primes below threeTasks.
const threeTasks = 2*taskSize + 1

// Rank 1 hangs until the search is over, and then answers. Whether the others are on time makes no difference.
func TestALateAnswerIsNotCountedTwice(t *testing.T) {
	for _, ranks := range []int{2, 3, 5} {
		for _, deadline := range []time.Duration{time.Nanosecond, 100 * time.Millisecond} {
			over := make(chan struct{})
			mpitest.Run(t, ranks, func(world *mpi.Comm) error {
				if world.Rank() == 1 {
					<-over
				}
				if world.Rank() != 0 {
					return worker(world)
				}
				var out strings.Builder
				m := newMaster(world, threeTasks, &out)
				err := m.searchAll(deadline)
				close(over)
				require.NoError(t, err)
				require.Len(t, m.primes, 41538)
				require.NoError(t, m.dismiss(time.Minute))
				require.Len(t, m.primes, 41538)
				require.Contains(t, out.String(), "rank 1 is late with the task from 0 to 249999")
				require.Contains(t, out.String(), "rank 1 answered the task from 0 to 249999, which is counted already")
				return nil
			})
		}
	}
}

func TestTheJobEndsThoughAWorkerHangs(t *testing.T) {
	mpirun, workers := jobtest.Build(t, "../../cmd/mpirun"), jobtest.Build(t, "../workers")
	job := exec.CommandContext(t.Context(), mpirun, "-timeout", "1m", "-n", "3", workers, "-below", fmt.Sprint(threeTasks), "-deadline", "200ms", "-hang", "1h")
	out, _ := job.CombinedOutput()
	require.Equal(t, 1, job.ProcessState.ExitCode(), "%s", out)
	require.Contains(t, string(out), "41538 primes below")
	require.Contains(t, string(out), "there is no answer from ranks [1")
}
