package mpi_test

import (
	"errors"
	"io"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/tests/jobtest"
)

var sourceLine = regexp.MustCompile(`mpi/diagnose_test\.go:\d+`)

func TestLocalRankReportsItsOwnStall(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	warnings, w := io.Pipe()
	var report string
	err := core.Local{Size: 2, Settings: job.Settings{Stall: time.Millisecond}, Warnings: w}.Run(func(comm *core.Comm) error {
		c := (*mpi.Comm)(comm)
		if c.Rank() == 0 {
			_, err := mpi.Recv[byte](c, nil, 1, 6)
			return err
		}
		text := make([]byte, 1<<10)
		n, err := warnings.Read(text)
		must.NoError(errors.Join(err, warnings.Close()))
		report = string(text[:n])
		return mpi.Send[byte](c, nil, 0, 6)
	})
	require.NoError(t, err)
	require.Equal(t, `nempi: rank 0 has waited for over 1ms (NEMPI_STALL), and goes on waiting
  rank 0: in Recv at HERE, from rank 1, tag 6
`, sourceLine.ReplaceAllString(report, "HERE"))
}

// It has a process to itself, as any other test's goroutine might yet act.
func TestCheckEndsALocalDeadlock(t *testing.T) {
	result := jobtest.Job{Ranks: 1}.Exec(t, func() {
		err := core.Local{Size: 2, Settings: job.Settings{Check: true}}.Run(func(c *core.Comm) error {
			return mpi.Send((*mpi.Comm)(c), make([]byte, 2<<10), 1-c.PointToPoint().Rank(), 0)
		})
		must.ErrorContains(err, "deadlock: rank 0 waits for rank 1, which waits for rank 0")
	})
	require.Equal(t, jobtest.Result{}, result)
}

func TestCheckEndsALocalJob(t *testing.T) {
	err := core.Local{Size: 2, Settings: job.Settings{Check: true}}.Run(func(c *core.Comm) error {
		mpi.Irecv[int]((*mpi.Comm)(c), nil, 0, 0)
		return nil
	})
	require.ErrorContains(t, err, "never waited for the request of Irecv")
}
