package tests

import (
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

func TestOneRanksFailureEndsTheJob(t *testing.T) {
	for name, test := range map[string]struct {
		fail   func(c *mpi.Comm) error
		status int
		says   string
	}{
		"error":      {func(*mpi.Comm) error { return errors.New("no\nluck=100%") }, 1, `(?s)rank 1 failed: no.+luck=100%`},
		"panic":      {func(*mpi.Comm) error { panic("boom") }, 1, `(?s)lifecycle_test.go.*rank 1 panicked: boom`},
		"Goexit":     {func(*mpi.Comm) error { runtime.Goexit(); return nil }, 1, `rank 1 ended its goroutine`},
		"exit":       {func(*mpi.Comm) error { os.Exit(0); return nil }, 1, `rank 1 .*Finalize`},
		"Abort":      {func(c *mpi.Comm) error { c.Abort(42); return nil }, 42, `rank 1 called Abort\(42\)`},
		"Abort(0)":   {func(c *mpi.Comm) error { c.Abort(0); return nil }, 1, `rank 1 called Abort`},
		"Abort(256)": {func(c *mpi.Comm) error { c.Abort(256); return nil }, 1, `rank 1 called Abort`},
	} {
		t.Run(name, func(t *testing.T) {
			result := jobtest.Job{Ranks: 3}.Exec(t, func() {
				mpi.Run(func(c *mpi.Comm) error {
					switch c.Rank() {
					case 0:
						await(c, 1)
					case 1:
						return test.fail(c)
					}
					return nil // rank 2 waits in Finalize
				})
			})
			require.Equal(t, test.status, result.Status, result.Stderr)
			require.Regexp(t, test.says, result.Stderr)
		})
	}
}

func TestPanicWithFinalizeDeferred(t *testing.T) {
	result := jobtest.Job{Ranks: 2}.Exec(t, func() {
		c := ok(mpi.Init())
		defer mpi.Finalize() //nolint:errcheck // as programs write it
		if c.Rank() == 1 {
			panic("boom")
		}
		await(c, 1)
	})
	require.Equal(t, 2, result.Status, result.Stderr)
	require.Contains(t, result.Stderr, "panic: boom")
	require.Contains(t, result.Stderr, "rank 1")
}

func TestInitAndFinalizeHappenOnce(t *testing.T) {
	result := jobtest.Job{Ranks: 2}.Exec(t, func() {
		must.ErrorIs(mpi.Finalize(), mpi.ErrClosed)
		c := ok(mpi.Init())
		_, err := mpi.Init()
		must.ErrorIs(err, mpi.ErrArg)
		passAround(c, 8, 40)
		must.NoError(mpi.Finalize())
		must.ErrorIs(mpi.Finalize(), mpi.ErrClosed)
		must.ErrorIs(mpi.SendValue(c, 1, 1-c.Rank(), 0), mpi.ErrClosed)
		_, err = mpi.Init()
		must.ErrorIs(err, mpi.ErrClosed)
	})
	require.Equal(t, jobtest.Result{}, result)
}

func barrier() { mpi.Run((*mpi.Comm).Barrier) }

func TestBadSettingIsAnError(t *testing.T) {
	for _, entry := range []string{"NEMPI_LMT=fast", "NEMPI_TRANSPORT=udp", "NEMPI_STALL=soon", "NEMPI_STALL=-1s"} {
		for who, test := range map[string]struct {
			job    jobtest.Job
			status int
		}{
			"mpirun": {jobtest.Job{Ranks: 2, Env: []string{entry}}, 2},
			"ranks":  {jobtest.Job{Ranks: 2, Wrap: []string{"env", entry}}, 1},
		} {
			t.Run(entry+" for "+who, func(t *testing.T) {
				result := test.job.Exec(t, barrier)
				require.Equal(t, test.status, result.Status, result.Stderr)
				require.Regexp(t, strings.Replace(entry, "=", ".*", 1), result.Stderr)
			})
		}
	}
}

func TestUnknownSettingIsOneWarning(t *testing.T) {
	result := jobtest.Job{Ranks: 3, Env: []string{"NEMPI_LTM=pipeline"}}.Exec(t, barrier)
	require.Zero(t, result.Status, result.Stderr)
	require.Equal(t, 1, strings.Count(result.Stderr, "NEMPI_LTM"), result.Stderr)
}

func TestIncompatibleVersionsAreRefused(t *testing.T) {
	ours := jobtest.Build(t, "./testdata/barrier")
	other := jobtest.Build(t, "./testdata/barrier", "-ldflags", "-X github.com/nempi/nempi/mpi/internal/core.protocol=other")
	require.Equal(t, jobtest.Result{}, jobtest.Job{}.Mpirun(t, "-n", "1", other, ":", "-n", "1", other))
	for _, programs := range [][2]string{{ours, other}, {other, ours}} {
		result := jobtest.Job{}.Mpirun(t, "-n", "2", programs[0], ":", "-n", "1", programs[1])
		require.Equal(t, 1, result.Status, result.Stderr)
		require.Regexp(t, `ranks 2 and 0 .*incompatible versions`, result.Stderr)
	}
}
