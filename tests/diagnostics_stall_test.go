package tests

import (
	"context"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

var sourceLine = regexp.MustCompile(`tests/(diagnostics_\w+|flow)_test\.go:\d+`)

// diagnose runs a job under mpirun's flags. In its stderr, each line of these files reads HERE.
func diagnose(t *testing.T, j jobtest.Job, flags string, main func(c *mpi.Comm) error) jobtest.Result {
	t.Helper()
	j.Wrap = strings.Fields(flags)
	result := j.Exec(t, func() { mpi.Run(main) })
	result.Stderr = sourceLine.ReplaceAllString(result.Stderr, "HERE")
	return result
}

func TestTimeoutSaysWhatEachRankWaitsFor(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		ranks int
		main  func(c *mpi.Comm) error
		want  string
	}{
		"near miss": {2, func(c *mpi.Comm) error {
			if c.Rank() == 1 {
				return mpi.SendValue(c, 1, 0, 8)
			}
			value[int](c, mpi.AnySource, 7) // a wait for rank 1 would end when that finalizes
			return nil
		}, `
  rank 0: in RecvValue at tests/main_test.go:\d+, from any rank, tag 7
      rank 1 sent tag 8; you wait for tag 7
  rank 1: in Finalize at HERE, for rank 0
  deadlock: rank 0 waits for rank 1, which waits for rank 0`},
		"ring": {5, func(c *mpi.Comm) error { return mpi.Send(c, make([]byte, mib), (c.Rank()+1)%5, 3) }, `
  ranks 0-4: in Send at HERE, to rank\+1 \(mod 5\), tag 3, 1048576 bytes
  deadlock: rank 0 waits for rank 1, which waits for rank 2, which waits for rank 3, and so on round 5 ranks`},
		"shared memory": {4, func(c *mpi.Comm) error {
			if c.Rank() == 2 {
				time.Sleep(time.Hour)
			}
			return c.Barrier()
		}, `
  ranks 0-1,3: in Barrier at HERE, without rank 2
  rank 2: not waiting in any MPI call`},
		"other collectives": {5, func(c *mpi.Comm) error {
			none, dups := make([]mpi.View, 5), []*mpi.Comm{ok(c.Dup()), ok(c.Dup()), ok(c.Dup()), ok(c.Dup()), c}
			for i := range none {
				none[i] = mpi.Whole[byte](nil)
			}
			var err error
			switch c := dups[c.Rank()]; c.Rank() {
			case 0:
				err = mpi.AlltoallView(c, none, none)
			case 1:
				_, err = mpi.Exchange[byte](c, nil)
			case 2:
				_, err = c.Subset([]int{2, 0}, 9)
			case 3:
				err = c.Agree(nil)
			case 4:
				_, err = mpi.IreduceScatter(c, []int{0}, make([]int, 5), []int{1, 1, 1, 1, 1}, mpi.Sum).Wait()
			}
			return err
		}, `
  rank 0: in AlltoallView at HERE, without ranks 1-4
  rank 1: in Exchange at HERE.*
  rank 2: in Subset at HERE.*
  rank 3: in Agree at HERE.*
  rank 4: in Wait at HERE, for IreduceScatter without ranks 0-3
  deadlock: .*`},
		"stopped": {2, func(c *mpi.Comm) error {
			if c.Rank() == 1 {
				ok(0, syscall.Kill(os.Getpid(), syscall.SIGSTOP))
			}
			ok(c.Probe(mpi.AnySource, mpi.AnyTag))
			return nil
		}, `
  rank 0: in Probe at HERE, from any rank, any tag
  rank 1: (is|does not answer; it may be) stopped.*`},
		"requests": {3, func(c *mpi.Comm) error {
			reversed := ok(c.Split(0, -c.Rank()))
			switch c.Rank() {
			case 0:
				ok(c.Ibarrier().Wait())
			case 1:
				_, _, err := mpi.WaitAny(context.Background(), mpi.Irecv[byte](reversed, nil, 0, 1), mpi.Issend[byte](reversed, nil, 2, 2))
				return err
			}
			mpi.Irecv[byte](c, nil, 0, 5)
			for range 3 {
				go func() { ok(mpi.Recv[byte](c, nil, 1, 4)) }()
			}
			time.Sleep(time.Hour)
			return nil
		}, `
  rank 0: in Wait at HERE, for Ibarrier without ranks 1-2
  rank 1: in WaitAny at HERE, for Irecv from rank 2, tag 1; or for Issend to rank 0, tag 2, 0 bytes
  rank 2: in Recv at HERE, from rank 1, tag 4 \(3 goroutines\)
    pending: Irecv from rank 0, tag 5
  deadlock: .*, unless another goroutine steps in`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result := diagnose(t, jobtest.Job{Ranks: test.ranks, Timeout: 3 * time.Second}, "", test.main)
			require.Equal(t, 124, result.Status)
			require.Regexp(t, `\Ampirun: timed out after 3s`+test.want+`\n\z`, result.Stderr)
		})
	}
}

func TestStallIsReportedOnceAndEndsNothing(t *testing.T) {
	t.Parallel()
	result := diagnose(t, jobtest.Job{Ranks: 2, Env: []string{"NEMPI_STALL=50ms"}, Cue: "rank 0: in Recv"}, "", func(c *mpi.Comm) error {
		if c.Rank() == 0 {
			ok(mpi.Recv[byte](c, nil, 1, 6))
			return nil
		}
		jobtest.AwaitCue()
		time.Sleep(time.Second) // in which a second report must not come
		return mpi.Send[byte](c, nil, 0, 6)
	})
	require.Zero(t, result.Status)
	require.Equal(t, 1, strings.Count(result.Stderr, `mpirun: a wait has lasted longer than NEMPI_STALL; the job goes on
  rank 0: in Recv at HERE, from rank 1, tag 6
  rank 1: not waiting in any MPI call
`), result.Stderr)
}

func TestAWaitThatAContextCanEndIsNoDeadlock(t *testing.T) {
	t.Parallel()
	for name, wait := range map[string]func(c *mpi.Comm) error{
		"Recv":    func(c *mpi.Comm) error { _, err := mpi.Recv(c, []int{0}, 1, 0); return err },
		"Wait":    func(c *mpi.Comm) error { _, err := mpi.Irecv(c, []int{0}, 1, 0).Wait(); return err },
		"Barrier": (*mpi.Comm).Barrier,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result := diagnose(t, jobtest.Job{Ranks: 2, Env: []string{"NEMPI_STALL=100ms"}, Cue: "rank 0: in " + name}, "-check", func(c *mpi.Comm) error {
				bound := ok(c.Dup())
				if c.Rank() == 1 {
					await(c, 0)
					return nil
				}
				// While -check looks, the rank has no other goroutine that could excuse its wait.
				ctx, cancel := context.WithCancel(context.Background())
				defer cancel()
				time.AfterFunc(1500*time.Millisecond, func() { jobtest.AwaitCue(); cancel() })
				must.ErrorIs(wait(bound.WithContext(ctx)), context.Canceled)
				signal(c, 1)
				return nil
			})
			require.Zero(t, result.Status, result.Stderr)
			require.Contains(t, result.Stderr, "rank 0: in "+name)
			require.NotContains(t, result.Stderr, "deadlock")
		})
	}
}

func TestAStalledGiveNamesItsBound(t *testing.T) {
	t.Parallel()
	result := diagnose(t, jobtest.Job{Ranks: 2}, "-check", func(c *mpi.Comm) error {
		for c.Rank() == 0 {
			ok(0, mpi.Give(c, ok(mpi.Alloc[byte](c, 32*mib)), 1, 1))
		}
		await(c, 0)
		return nil
	})
	require.Contains(t, result.Stderr, "rank 0: in Give at HERE, until more of what it has given is received; at most 256 MiB may be unreceived\n")
	require.Contains(t, result.Stderr, "deadlock: rank 0 waits for rank 1, which waits for rank 0")
}

func TestARankThatReturnsEarlyIsNamed(t *testing.T) {
	t.Parallel()
	result := diagnose(t, jobtest.Job{Ranks: 2}, "", func(c *mpi.Comm) (err error) {
		if c.Rank() == 0 {
			_, err = mpi.Recv(c, []int{0}, 1, 0)
			must.ErrorIs(err, mpi.ErrClosed)
		}
		return err
	})
	require.Regexp(t, `\Ampirun: rank 0 failed: .*rank 1 .* Finalize.*\n\z`, result.Stderr)
}
