package mpitest

import (
	"fmt"
	"os"
	"sync/atomic"
	"testing"

	"github.com/nempi/nempi/mpi"
)

// callVariable tells a process that it is a rank, and of which call of RunProcs.
const callVariable = "MPITEST_RANK_OF"

// wantedCall is empty unless this process is a rank. Its children are not.
var wantedCall = func() string {
	defer os.Unsetenv(callVariable) //nolint:errcheck // it fails only for a bad name
	return os.Getenv(callVariable)
}()

// arrived is set once this process has reached wantedCall.
var arrived atomic.Bool

// actAsRank runs f and exits, if call is the one that started this process.
func actAsRank(t *testing.T, call string, f func(c *mpi.Comm) error) {
	t.Helper()
	switch {
	case arrived.Load() && call != wantedCall:
		t.Fatal("mpitest: a rank of RunProcs cannot call RunProcs")
	case call != wantedCall:
		return
	case t.Failed():
		os.Exit(1) // without the mark, so that the test's log gets what led here
	}
	arrived.Store(true)
	fmt.Fprintln(stdout, markArrived)
	fmt.Fprintln(stderr, markArrived)
	mpi.Run(func(c *mpi.Comm) error {
		return guard(c, func(c *mpi.Comm) error {
			defer func() {
				if t.Failed() {
					fmt.Fprintln(stdout, markFailed)
				}
			}()
			return f(c)
		})
	})
	os.Exit(0)
}

// The streams that the launcher reads, even if a test has replaced os.Stdout.
var stdout, stderr = os.Stdout, os.Stderr
