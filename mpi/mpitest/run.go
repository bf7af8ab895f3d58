// Package mpitest runs a function as the ranks of a job under plain go test, with no
// mpirun.
//
// [Run] makes each rank a goroutine, and [RunProcs] makes each a process. Neither is a
// mock: calls behave as they do in a real job, and the NEMPI_ variables apply. The first
// rank to fail ends the job, and the test's failure names it.
package mpitest

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/core"
)

// Run calls f for each of n ranks, each on a goroutine of its own, and returns
// when all have ended (in place of mpiexec -n, MPI_Init and MPI_Finalize). The
// race detector, coverage and a debugger see every rank.
//
// The first rank to return an error, panic, or call t.FailNow or Abort makes
// the other ranks' calls return [mpi.ErrAborted]; Run then fails the test with
// t.Fatalf, and names that rank. If it calls t.Skip instead, the test is skipped.
// A job that still runs just before go test's -timeout fails in the same way.
// Warnings and stall reports go to the test's log.
func Run(t testing.TB, n int, f func(c *mpi.Comm) error) {
	t.Helper()
	settings, warnings, err := job.ReadSettings(os.Environ())
	if err != nil {
		t.Fatalf("mpitest: %v", err)
		return // the Fatalf of a stand-in for testing.T may return
	}
	log := logOf(t)
	for _, warning := range warnings {
		fmt.Fprintln(log, "nempi: warning:", warning)
	}
	limit := timeLimit(t)
	if limit > 0 {
		settings.Stall = min(settings.Stall, limit/2) // so that a hang is explained before it is ended
	}
	err = core.Local{Size: n, Settings: settings, Warnings: log}.Run(func(c *core.Comm) error {
		return runRank((*mpi.Comm)(c), f, limit)
	})
	switch {
	case err == nil:
	case isSkip(err.Error()):
		t.Skipf("mpitest: %v", err)
	default:
		t.Fatalf("mpitest: %v", err)
	}
}

// runRank calls f, and aborts the job if that takes longer than limit, unless
// limit is 0.
func runRank(c *mpi.Comm, f func(c *mpi.Comm) error, limit time.Duration) error {
	if limit > 0 {
		var alarm sync.WaitGroup
		alarm.Add(1)
		timer := time.AfterFunc(limit, func() {
			defer alarm.Done()
			abort(c, "had not returned shortly before go test's -timeout")
		})
		defer func() {
			if !timer.Stop() {
				alarm.Wait()
			}
		}()
	}
	return guard(c, f)
}

// logOf returns a writer to t's log, for any goroutine. Each write is whole lines.
func logOf(t testing.TB) io.Writer {
	if t, ok := t.(*testing.T); ok {
		return t.Output() // which, unlike Logf, blames no line of ours
	}
	return &logWriter{t: t}
}

// A logWriter asks no more of a stand-in for testing.T than Logf, one call at a time.
type logWriter struct {
	mu sync.Mutex
	t  testing.TB
}

func (w *logWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.t.Logf("%s", strings.TrimSuffix(string(p), "\n"))
	return len(p), nil
}
