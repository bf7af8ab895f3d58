package mpitest

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/core"
)

// The reasons for which a rank's test ends a job. They follow "rank N ".
const (
	reasonFailNow = "called t.FailNow or t.Fatal"
	reasonSkip    = "called t.Skip"
)

// isSkip reports whether a job's first cause of failure is a rank that skipped.
func isSkip(cause string) bool {
	_, reason, _ := strings.Cut(strings.TrimPrefix(cause, "rank "), " ")
	return reason == reasonSkip
}

// guard calls f. If package testing ends the goroutine, it ends the job, and says why.
func guard(c *mpi.Comm, f func(c *mpi.Comm) error) error {
	returned := false
	defer func() {
		if returned {
			return
		}
		switch method := goexitCaller(); {
		case method == "FailNow" || strings.HasPrefix(method, "Fatal"):
			abort(c, reasonFailNow)
		case strings.HasPrefix(method, "Skip"):
			abort(c, reasonSkip)
		}
	}()
	err := f(c)
	returned = true
	return err
}

// goexitCaller returns the bare name of the function whose runtime.Goexit runs
// the calling deferred function, or "" if a panic does. Asking the test would
// not tell which of the ranks that share it has failed, and which has skipped.
func goexitCaller() string {
	var callers [16]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers[:])])
	for {
		frame, more := frames.Next()
		if frame.Function == "runtime.gopanic" || !more {
			return ""
		}
		if frame.Function == "runtime.Goexit" {
			frame, _ = frames.Next()
			return frame.Function[strings.LastIndexByte(frame.Function, '.')+1:]
		}
	}
}

// abort ends the job in the name of c's rank, and never returns.
func abort(c *mpi.Comm, reason string) { (*core.Comm)(c).World().Abort(1, reason) }

// maxMargin is how long before go test's -timeout a job is ended: enough for
// ranks to say what they wait for, and for those that ignore SIGTERM to be killed.
const maxMargin = 3 * time.Second

// timeLimit returns how long a job that starts now may take, or 0 for no limit.
// Past -timeout, go test would panic and lose the test's log.
func timeLimit(t testing.TB) time.Duration {
	test, ok := t.(*testing.T)
	if !ok {
		return 0
	}
	defer func() { _ = recover() }() // Deadline panics under synctest, whose clock is not go test's
	deadline, ok := test.Deadline()
	if !ok {
		return 0
	}
	left := time.Until(deadline)
	return max(left-min(left/4, maxMargin), time.Millisecond).Round(time.Millisecond)
}
