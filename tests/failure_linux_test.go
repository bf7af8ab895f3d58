package tests

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	ossignal "os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

const (
	// witnessVariable names a FIFO that every rank holds open until it dies.
	witnessVariable = "FAILURE_WITNESS"

	// deathPatience is reached only by a process that has been left behind.
	deathPatience = 20 * time.Second
)

// shellWrapper runs a rank as the child of a shell.
var shellWrapper = []string{"sh", "-c", `"$@"; exit $?`, "sh"}

// runWitnessed runs main as each rank's program, and checks that the job leaves
// no rank and no temporary file. It also returns what the ranks wrote to witness.
func runWitnessed(t *testing.T, job jobtest.Job, main func(witness io.Writer)) (jobtest.Result, string) {
	t.Helper()
	program := func() {
		witness := ok(os.OpenFile(os.Getenv(witnessVariable), os.O_WRONLY, 0))
		defer witness.Close() //nolint:errcheck // this keeps the collector from closing it
		main(witness)
	}
	if jobtest.IsRank() {
		job.Exec(t, program)
	}
	fifo, temp := filepath.Join(t.TempDir(), "witness"), ok(os.MkdirTemp("", "job")) //nolint:usetesting // a socket's path must be short
	defer os.RemoveAll(temp)                                                         //nolint:errcheck // it is empty, or the test has failed
	require.NoError(t, syscall.Mkfifo(fifo, 0o600))
	witness := ok(os.OpenFile(fifo, os.O_RDONLY|syscall.O_NONBLOCK, 0))
	defer witness.Close() //nolint:errcheck // it was only read
	job.Env = append(job.Env, witnessVariable+"="+fifo, "TMPDIR="+temp)
	result := job.Exec(t, program)

	require.NoError(t, witness.SetDeadline(time.Now().Add(deathPatience)))
	said, err := io.ReadAll(witness)
	require.NoError(t, err, "a rank is left")
	require.Empty(t, ok(os.ReadDir(temp)))
	return result, string(said)
}

// killWith sends a signal that ends this rank, and waits for that.
func killWith(pid int, sig syscall.Signal) {
	ok(0, syscall.Kill(pid, sig))
	time.Sleep(time.Hour)
}

func TestFirstCauseIsNamedAndNothingIsLeft(t *testing.T) {
	for name, test := range map[string]struct {
		fail          func(c *mpi.Comm) error
		status        int
		says, wrapped string // the second if a shell in between changes it
	}{
		"error":    {func(*mpi.Comm) error { return errors.New("no luck") }, 1, "failed: no luck", ""},
		"panic":    {func(*mpi.Comm) error { panic("boom") }, 1, "panicked: boom", ""},
		"Abort":    {func(c *mpi.Comm) error { c.Abort(9); return nil }, 9, "called Abort(9)", ""},
		"exit 0":   {func(*mpi.Comm) error { os.Exit(0); return nil }, 1, "exited without calling Finalize", ""},
		"exit 3":   {func(*mpi.Comm) error { os.Exit(3); return nil }, 3, "exited with status 3", ""},
		"SIGKILL":  {func(*mpi.Comm) error { killWith(os.Getpid(), syscall.SIGKILL); return nil }, 137, "was killed by SIGKILL", "exited with status 137 (as a shell reports SIGKILL)"},
		"SIGTERM":  {func(*mpi.Comm) error { killWith(os.Getpid(), syscall.SIGTERM); return nil }, 143, "was killed by SIGTERM", "exited with status 143 (as a shell reports SIGTERM)"},
		"go panic": {func(c *mpi.Comm) error { go panic("boom"); await(c, 0); return nil }, 2, "exited with status 2", ""},
	} {
		for how, wrap := range map[string][]string{"alone": nil, "wrapped": shellWrapper} {
			t.Run(name+" "+how, func(t *testing.T) {
				t.Parallel()
				result, _ := runWitnessed(t, jobtest.Job{Ranks: 4, Wrap: wrap}, func(io.Writer) {
					mpi.Run(func(c *mpi.Comm) error {
						ok(0, c.Barrier())
						switch c.Rank() {
						case 0:
							return mpi.Send(c, make([]byte, mib), 2, 0)
						case 1:
							time.Sleep(time.Hour)
						case 2:
							return test.fail(c)
						}
						return c.Barrier()
					})
				})
				says := test.says
				if wrap != nil && test.wrapped != "" {
					says = test.wrapped
				}
				require.Equal(t, test.status, result.Status, result.Stderr)
				require.True(t, strings.HasSuffix(result.Stderr, "mpirun: rank 2 "+says+"\n"), result.Stderr)
				require.Equal(t, 1, strings.Count(result.Stderr, "mpirun:"), result.Stderr)
			})
		}
	}
}

func TestExitBeforeInitEndsTheJob(t *testing.T) {
	for code, says := range []string{"exited before Init, in which other ranks wait for it", "exited with status 1"} {
		for rank := range 2 { // rank 0 makes the segment, and rank 1 fetches it
			t.Run(fmt.Sprintf("rank %d status %d", rank, code), func(t *testing.T) {
				t.Parallel()
				result, _ := runWitnessed(t, jobtest.Job{Ranks: 3}, func(io.Writer) {
					if os.Getenv("PMI_RANK") == strconv.Itoa(rank) {
						os.Exit(code)
					}
					barrier()
				})
				require.Equal(t, jobtest.Result{Status: 1, Stderr: fmt.Sprintf("mpirun: rank %d %s\n", rank, says)}, result)
			})
		}
	}
}

func TestLastWordsAreNotBuried(t *testing.T) {
	result := jobtest.Job{Ranks: 3}.Exec(t, func() {
		mpi.Run(func(c *mpi.Comm) error {
			if c.Rank() == 1 {
				fmt.Fprintln(os.Stderr, "the mesh is inside out")
			}
			ok(0, c.Barrier())
			for c.Rank() != 1 {
				fmt.Fprintln(os.Stderr, "still waiting")
				time.Sleep(100 * time.Microsecond)
			}
			os.Exit(3)
			return nil
		})
	})
	require.Equal(t, 3, result.Status)
	lines := strings.Split(strings.TrimSpace(result.Stderr), "\n")
	screen := strings.Join(lines[max(len(lines)-24, 0):], "\n")
	require.Contains(t, screen, "mpirun: rank 1 exited with status 3")
	require.Contains(t, screen, "the mesh is inside out")
}

func TestRanksEndWithTheirLauncher(t *testing.T) {
	for how, wrap := range map[string][]string{"alone": nil, "wrapped": {"sh", "-c", `LAUNCHER=$PPID "$@"; exit $?`, "sh"}} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			result, said := runWitnessed(t, jobtest.Job{Ranks: 3, Wrap: wrap}, func(witness io.Writer) {
				launcher := os.Getppid()
				if wrap != nil {
					launcher = ok(strconv.Atoi(os.Getenv("LAUNCHER")))
				}
				mpi.Run(func(c *mpi.Comm) error {
					fmt.Fprint(witness, "x")
					ok(0, c.Barrier())
					switch c.Rank() {
					case 0:
						await(c, 1)
					case 1:
						time.Sleep(time.Hour)
					}
					killWith(launcher, syscall.SIGKILL)
					return nil
				})
			})
			require.Equal(t, -1, result.Status, result.Stderr)
			require.Equal(t, "xxx", said)
		})
	}
}

func TestRanksInACallSaveTheirWorkOnInterrupt(t *testing.T) {
	result, said := runWitnessed(t, jobtest.Job{Ranks: 3}, func(witness io.Writer) {
		interrupts := make(chan os.Signal, 1)
		ossignal.Notify(interrupts, os.Interrupt)
		go func() {
			<-interrupts
			fmt.Fprint(witness, "saved ")
			os.Exit(0)
		}()
		mpi.Run(func(c *mpi.Comm) error {
			if ok(0, c.Barrier()); c.Rank() == 0 {
				ok(0, syscall.Kill(os.Getppid(), syscall.SIGINT))
			}
			await(c, mpi.AnySource)
			return nil
		})
	})
	require.Equal(t, jobtest.Result{Status: 130, Stderr: "mpirun: ended by SIGINT\n"}, result)
	require.Equal(t, "saved saved saved ", said)
}

func TestDetachedChildOfARankOutlivesAFailedJob(t *testing.T) {
	result := jobtest.Job{Ranks: 2}.Exec(t, func() {
		mpi.Run(func(c *mpi.Comm) error {
			if c.Rank() == 0 {
				await(c, 1)
			}
			child := exec.Command("sleep", "120")
			child.Stdout, child.Stderr, child.SysProcAttr = os.Stdout, os.Stderr, &syscall.SysProcAttr{Setsid: true}
			ok(0, child.Start())
			fmt.Print(child.Process.Pid)
			return errors.New("no luck")
		})
	})
	pid, err := strconv.Atoi(strings.TrimSpace(result.Stdout))
	require.NoError(t, err, result.Stderr)
	command, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	require.NoError(t, err)
	require.Equal(t, "sleep\x00120\x00", string(command), "the child has died")
	require.NoError(t, syscall.Kill(pid, syscall.SIGKILL))
	require.Equal(t, "mpirun: rank 1 failed: no luck\n", result.Stderr)
}
