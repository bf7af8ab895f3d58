package tests

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/am"
	"github.com/nempi/nempi/tests/jobtest"
)

// eachTransport runs a job of two ranks over shared memory, and over TCP.
func eachTransport(t *testing.T, main func(c *mpi.Comm) error) {
	for _, value := range []string{"auto", "tcp"} {
		t.Run(value, func(t *testing.T) {
			t.Parallel()
			jobtest.Job{Ranks: 2, Env: []string{"NEMPI_TRANSPORT=" + value}}.Run(t, main)
		})
	}
}

// The receiver makes no call until a file says that the last send has returned.
func TestSmallSendsReturnWhileTheirReceiverComputes(t *testing.T) {
	const count = 8 * kib
	eachTransport(t, func(c *mpi.Comm) error {
		sign := filepath.Join(os.TempDir(), fmt.Sprint("nempi-sent-", ok(mpi.BcastValue(c, os.Getpid(), 0))))
		if c.Rank() == 0 {
			for i := range count {
				ok(0, mpi.Send(c, pattern(kib, i), 1, 0))
			}
			return os.WriteFile(sign, nil, 0o600)
		}
		for os.Remove(sign) != nil {
			runtime.Gosched()
		}
		for i := range count {
			expect(c, pattern(kib, i), 0, 0)
		}
		return nil
	})
}

// pastTheBound is more messages of 16 KiB than a rank keeps.
const pastTheBound = 4200

func TestASmallSendPassesLongOnesThatAreThrottled(t *testing.T) {
	eachTransport(t, func(c *mpi.Comm) error {
		peer, long := 1-c.Rank(), make([]byte, 16*kib)
		var sends []mpi.Request
		for range pastTheBound {
			sends = append(sends, mpi.Isend(c, long, peer, 0))
		}
		signal(c, peer)
		await(c, peer)
		for dst := make([]byte, len(long)); c.Stats().Received <= pastTheBound; {
			ok(mpi.Recv(c, dst, peer, 0))
		}
		return mpi.WaitAll(sends...)
	})
}

// smallPastTheBound is more messages of 1 KiB than a rank keeps.
const smallPastTheBound = 56 * kib

func TestAReportSaysWhenASmallSendIsThrottled(t *testing.T) {
	t.Parallel()
	result := diagnose(t, jobtest.Job{Ranks: 2}, "-check", func(c *mpi.Comm) error {
		if c.Rank() == 1 {
			await(c, 0)
		}
		for small := make([]byte, kib); ; {
			ok(0, mpi.Send(c, small, 1, 0))
		}
	})
	require.Contains(t, result.Stderr, `rank 0: in Send at HERE, to rank 1, tag 0, 1024 bytes
      its receiver keeps 64 MiB of small messages that it has not received`)
}

func TestActiveMessagesWorkWhileTheirRankThrottles(t *testing.T) {
	t.Parallel()
	jobtest.Job{Ranks: 2}.Run(t, func(c *mpi.Comm) error {
		e := ok(am.Open(c, map[string]am.Handler{"nothing": func(*am.Endpoint, am.Message) {}}))
		small := make([]byte, kib)
		if c.Rank() == 1 {
			for range smallPastTheBound {
				ok(0, mpi.Bsend(c, small, 0, 0))
			}
			signal(c, 0)
			return e.Close()
		}
		await(c, 1)
		for range 500 {
			ok(0, mpi.WaitAll(e.Post(1, "nothing", nil, mpi.View{})))
		}
		for range smallPastTheBound {
			ok(mpi.Recv(c, small, 1, 0))
		}
		return e.Close()
	})
}

// Whenever a rank is asked, it is waiting for another.
func TestASlowJobIsNotCalledDeadlocked(t *testing.T) {
	t.Parallel()
	result := diagnose(t, jobtest.Job{Ranks: 4, Timeout: 2 * time.Second}, "", func(c *mpi.Comm) error {
		for {
			passAround(c, 8, 1)
			ok(0, c.Barrier())
		}
	})
	require.Equal(t, 124, result.Status)
	require.NotContains(t, result.Stderr, "deadlock")
}
