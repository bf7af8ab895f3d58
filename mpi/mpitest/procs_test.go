package mpitest_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpitest"
	"github.com/nempi/nempi/tests/jobtest"
)

// A ledger is a file to which the ranks of a test append, and its own process does not.
type ledger struct {
	path  string
	owned bool // by this process, which is therefore no rank
}

func openLedger(t *testing.T) ledger {
	if path := os.Getenv("LEDGER"); path != "" {
		return ledger{path: path}
	}
	l := ledger{filepath.Join(t.TempDir(), "ledger"), true}
	t.Setenv("LEDGER", l.path)
	return l
}

// sign returns ranks that each append the entry.
func (l ledger) sign(n int, entry string) func(c *mpi.Comm) error {
	return func(c *mpi.Comm) error {
		f, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
		if err != nil {
			return err
		}
		_, err = fmt.Fprintln(f, entry)
		return errors.Join(err, f.Close(), sumRanks(n)(c))
	}
}

func (l ledger) expect(t *testing.T, entries ...string) {
	if l.owned {
		text, err := os.ReadFile(l.path)
		require.NoError(t, err)
		require.ElementsMatch(t, entries, strings.Fields(string(text)))
	}
}

func TestRunProcsInSubtests(t *testing.T) {
	jobtest.SkipIfShort(t)
	l := openLedger(t)
	var want []string
	t.Run("group", func(t *testing.T) {
		for i, name := range []string{"a", "a", "a/b", "a b", "a_b", "", "[(a|b*\\", "/a//", "é\x01\n", "-x=$y"} {
			want = append(want, fmt.Sprint(i), fmt.Sprint(i))
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				mpitest.RunProcs(t, 2, l.sign(2, fmt.Sprint(i)))
			})
		}
	})
	l.expect(t, want...)
}

func TestRunProcsSeveralTimes(t *testing.T) {
	jobtest.SkipIfShort(t)
	l := openLedger(t)
	t.Cleanup(func() {
		mpitest.RunProcs(t, 1, l.sign(1, "cleanup"))
		l.expect(t, "first", "first", "inner", "second", "second", "second", "cleanup")
	})
	mpitest.RunProcs(t, 2, l.sign(2, "first"))
	size := 0
	mpitest.Run(t, 3, func(c *mpi.Comm) error {
		if c.Rank() == 0 {
			size = c.Size()
		}
		return nil
	})
	t.Run("inner", func(t *testing.T) { mpitest.RunProcs(t, 1, l.sign(1, "inner")) })
	mpitest.RunProcs(t, 3, l.sign(size, "second"))
}

func TestRunProcsAfterChdir(t *testing.T) {
	jobtest.SkipIfShort(t)
	t.Chdir("testdata")
	mpitest.RunProcs(t, 2, func(*mpi.Comm) error {
		_, err := os.Stat("sample")
		return err
	})
}

var inner = flag.Bool("inner", false, "run the bodies of TestOutcomes, which may fail")

// rankOne returns a test in which rank 1 acts while rank 0 waits for it.
func rankOne(run func(*testing.T, int, func(*mpi.Comm) error), act func(t *testing.T, c *mpi.Comm)) func(*testing.T) {
	return func(t *testing.T) {
		t.TempDir()
		t.Log("on the way")
		run(t, 2, func(c *mpi.Comm) error {
			if c.Rank() == 1 {
				act(t, c)
			}
			return c.Barrier()
		})
	}
}

func goroutines(t *testing.T, n int, f func(*mpi.Comm) error) { mpitest.Run(t, n, f) }

// TestOutcomes runs each body in a test binary of its own, and reads what that prints.
func TestOutcomes(t *testing.T) {
	jobtest.SkipIfShort(t)
	procs := mpitest.RunProcs
	isRank := os.Getenv("PMI_RANK") != ""
	for name, test := range map[string]struct {
		body          func(t *testing.T)
		outcome, says string
		timeout       string
	}{
		"output": {body: rankOne(procs, func(t *testing.T, _ *mpi.Comm) {
			t.Log("logged")
			fmt.Print("printed")
		}), outcome: "PASS", says: `on the way\n +\[1\] +procs_test.go:\d+: logged\n +\[1\] printed\n---`},
		"warning":      {body: func(t *testing.T) { procs(t, 2, leaveAMessage) }, outcome: "PASS", says: `\[1\] nempi: warning: rank 1 dropped`},
		"Error":        {body: rankOne(procs, func(t *testing.T, _ *mpi.Comm) { t.Error("wrong") }), says: `\[1\] .*: wrong\n.*: mpitest: rank 1 failed the test\n`},
		"Fatal":        {body: rankOne(procs, func(t *testing.T, _ *mpi.Comm) { t.Fatal("wrong") }), says: `\[1\] .*: wrong\n.*: mpitest: rank 1 called t.FailNow`},
		"Skip":         {body: rankOne(procs, func(t *testing.T, _ *mpi.Comm) { t.Skip("why") }), outcome: "SKIP", says: `\[1\] .*: why\n`},
		"ErrorAndSkip": {body: rankOne(procs, func(t *testing.T, _ *mpi.Comm) { t.Fail(); t.SkipNow() }), says: `rank 1 failed the test`},
		"panic":        {body: rankOne(procs, func(*testing.T, *mpi.Comm) { panic("boom") }), says: `(?s)\[1\] panic: boom.*mpitest: rank 1 panicked: boom`},
		"Abort":        {body: rankOne(procs, func(_ *testing.T, c *mpi.Comm) { c.Abort(7) }), says: `rank 1 called Abort\(7\)`},
		"exit":         {body: rankOne(procs, func(*testing.T, *mpi.Comm) { os.Exit(0) }), says: `rank 1 exited without calling Finalize`},
		"killed": {body: rankOne(procs, func(t *testing.T, _ *mpi.Comm) {
			require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
		}), says: `rank 1 was killed by SIGKILL`},
		"nested":   {body: rankOne(procs, func(t *testing.T, _ *mpi.Comm) { procs(t, 1, sumRanks(1)) }), says: `cannot call RunProcs`},
		"error":    {body: func(t *testing.T) { procs(t, 1, sumRanks(2)) }, says: `mpitest: rank 0 failed: the sum is 1\n`},
		"noRanks":  {body: func(t *testing.T) { procs(t, 0, sumRanks(0)) }, says: `mpitest: cannot run 0 ranks`},
		"badValue": {body: func(t *testing.T) { t.Setenv("NEMPI_LMT", "x"); procs(t, 2, sumRanks(2)) }, says: `mpitest: NEMPI_LMT is "x"`},
		"astray": {body: func(t *testing.T) {
			if isRank {
				t.Skip("elsewhere")
			}
			procs(t, 2, sumRanks(2))
		}, says: `(?s)rank 0 exited.*never reached this call.*\[0\] .*elsewhere`},
		"hang":     {body: func(t *testing.T) { procs(t, 2, waitForever) }, timeout: "3s", says: `timed out after .*go test's -timeout\n.*RecvValue at .*run_test.go.*tag 7`},
		"RunHang":  {body: func(t *testing.T) { goroutines(t, 2, waitForever) }, timeout: "3s", says: `(?s)RecvValue at .*tag 7.*rank \d had not returned shortly before`},
		"RunFatal": {body: rankOne(goroutines, func(t *testing.T, _ *mpi.Comm) { t.Fatal("wrong") }), says: `: wrong\n.*: mpitest: rank 1 called t.FailNow`},
		"RunSkip":  {body: rankOne(goroutines, func(t *testing.T, _ *mpi.Comm) { t.Skip("why") }), outcome: "SKIP", says: `rank 1 called t.Skip`},
	} {
		t.Run(name, func(t *testing.T) {
			if *inner {
				test.body(t)
				return
			}
			t.Parallel()
			temp := t.TempDir()
			cmd := exec.Command(os.Args[0], "-test.v", "-inner", "-test.timeout", cmp.Or(test.timeout, "1m"), "-test.run=^TestOutcomes$/^"+name+"$", "--", "argument")
			cmd.Env = append(os.Environ(), "TMPDIR="+temp, "GOTMPDIR="+temp, "GORACE=atexit_sleep_ms=0")
			output, err := cmd.CombinedOutput()
			require.Equal(t, test.outcome == "", err != nil, "%v\n%s", err, output)
			require.Contains(t, string(output), "--- "+cmp.Or(test.outcome, "FAIL")+": "+t.Name())
			require.Regexp(t, test.says, string(output))
			require.LessOrEqual(t, strings.Count(string(output), "on the way"), 1, "%s", output)
			left, err := os.ReadDir(temp)
			require.NoError(t, err)
			require.Empty(t, left)
		})
	}
}

func TestRunProcsUnderGoTestsFlags(t *testing.T) {
	jobtest.SkipIfShort(t)
	profile := filepath.Join(t.TempDir(), "cover.out")
	output, err := exec.Command("go", "test", "-vet=off", "-json", "-count=2", "-cpu=1,2", "-shuffle=on", "-short", "-timeout=1m",
		"-coverprofile", profile, "./testdata/sample").CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "coverage: 100.0%", "only the ranks call the package")
	require.Equal(t, 4, strings.Count(string(output), `"Action":"run"`), "%s", output)
	require.Len(t, regexp.MustCompile(`"Test":"TestRole","Output":" +\[1\] .*I am a worker`).FindAll(output, -1), 4, "%s", output)
}
