package mpitest_test

import (
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpitest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// sumRanks fails unless the job has n ranks, which can all reach each other.
func sumRanks(n int) func(c *mpi.Comm) error {
	return func(c *mpi.Comm) error {
		sum, err := mpi.AllreduceValue(c, c.Rank()+1, mpi.Sum)
		if err == nil && sum != n*(n+1)/2 {
			return fmt.Errorf("the sum is %d", sum)
		}
		return err
	}
}

// waitForever waits for a message with tag 7, which few tests send.
func waitForever(c *mpi.Comm) error {
	_, _, err := mpi.RecvValue[int](c, mpi.AnySource, 7)
	return err
}

// leaveAMessage makes rank 1 warn at its end.
func leaveAMessage(c *mpi.Comm) error {
	if c.Rank() == 0 {
		return mpi.SendValue(c, 1, 1, 9)
	}
	return nil
}

// A fake records what Run does to a test. Any other method of it panics.
type fake struct {
	testing.TB
	mu                  sync.Mutex
	log, fatal, skipped string
	onLog               func()
}

func (*fake) Helper()  {}
func (*fake) FailNow() { runtime.Goexit() }

func (f *fake) Logf(format string, args ...any) {
	f.write(&f.log, format, args)
	if f.onLog != nil {
		f.onLog()
	}
}

func (f *fake) Fatalf(format string, args ...any) { f.write(&f.fatal, format, args); runtime.Goexit() }
func (f *fake) Skipf(format string, args ...any)  { f.write(&f.skipped, format, args); runtime.Goexit() }

func (f *fake) write(to *string, format string, args []any) {
	f.mu.Lock()
	defer f.mu.Unlock()
	*to += fmt.Sprintf(format, args...) + "\n"
}

func (f *fake) run(n int, main func(c *mpi.Comm) error) *fake {
	var test sync.WaitGroup
	test.Go(func() { mpitest.Run(f, n, main) })
	test.Wait()
	return f
}

func TestRunInParallel(t *testing.T) {
	for _, n := range []int{1, 2, 3, 8, 33} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			t.Parallel()
			var ran atomic.Int32
			mpitest.Run(t, n, func(c *mpi.Comm) error { ran.Add(1); return sumRanks(n)(c) })
			require.EqualValues(t, n, ran.Load())
		})
	}
}

func BenchmarkRun(b *testing.B) {
	for b.Loop() {
		mpitest.Run(b, 4, sumRanks(4))
	}
}

func TestRunNamesTheFirstFailure(t *testing.T) {
	for name, test := range map[string]struct {
		fail           func(t testing.TB, c *mpi.Comm) error
		fatal, skipped string
	}{
		"error":   {fail: func(testing.TB, *mpi.Comm) error { return errors.New("100% bad") }, fatal: `^mpitest: rank 1 failed: 100% bad\n$`},
		"panic":   {fail: func(testing.TB, *mpi.Comm) error { panic("boom") }, fatal: `(?s)^mpitest: rank 1 panicked: boom.*run_test.go`},
		"Abort":   {fail: func(_ testing.TB, c *mpi.Comm) error { c.Abort(7); return nil }, fatal: `^mpitest: rank 1 called Abort\(7\)\n$`},
		"FailNow": {fail: func(t testing.TB, _ *mpi.Comm) error { t.FailNow(); return nil }, fatal: `^mpitest: rank 1 called t.FailNow`},
		"Fatalf":  {fail: func(t testing.TB, _ *mpi.Comm) error { t.Fatalf("no"); return nil }, fatal: `^no\nmpitest: rank 1 called t.FailNow`},
		"Goexit":  {fail: func(testing.TB, *mpi.Comm) error { runtime.Goexit(); return nil }, fatal: `^mpitest: rank 1 ended its goroutine`},
		"Skipf":   {fail: func(t testing.TB, _ *mpi.Comm) error { t.Skipf("no"); return nil }, fatal: `^$`, skipped: "no\nmpitest: rank 1 called t.Skip\n"},
	} {
		t.Run(name, func(t *testing.T) {
			defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
			var f fake
			f.run(4, func(c *mpi.Comm) error {
				switch c.Rank() {
				case 1:
					return test.fail(&f, c)
				case 3:
					return nil
				}
				err := waitForever(c)
				assert.ErrorIs(t, err, mpi.ErrAborted)
				return err
			})
			require.Regexp(t, test.fatal, f.fatal)
			require.Equal(t, test.skipped, f.skipped)
		})
	}
}

func TestRunRefusesBadInput(t *testing.T) {
	never := func(*mpi.Comm) error { t.Error("a rank ran"); return nil }
	for _, n := range []int{-1, 0, 4097} {
		require.Contains(t, new(fake).run(n, never).fatal, fmt.Sprint("from 1 to 4096 ranks, not ", n))
	}
	t.Setenv("NEMPI_LMT", "fast")
	require.Contains(t, new(fake).run(2, never).fatal, `NEMPI_LMT is "fast"`)
}

func TestRunLogsWarnings(t *testing.T) {
	t.Setenv("NEMPI_LTM", "pipeline")
	f := new(fake).run(2, leaveAMessage)
	require.Empty(t, f.fatal)
	require.Regexp(t, `^nempi: warning: "NEMPI_LTM" is not a setting.*\nnempi: warning: rank 1 dropped 1 unmatched message.*\n$`, f.log)
}

func TestRunLogsAStall(t *testing.T) {
	t.Setenv("NEMPI_STALL", "10ms")
	reported := make(chan struct{})
	f := fake{onLog: sync.OnceFunc(func() { close(reported) })}
	f.run(2, func(c *mpi.Comm) error {
		if c.Rank() == 0 {
			return waitForever(c)
		}
		<-reported
		return mpi.SendValue(c, 1, 0, 7)
	})
	require.Empty(t, f.fatal)
	require.Regexp(t, `rank 0: in RecvValue at .*run_test.go.*tag 7`, f.log)
}
