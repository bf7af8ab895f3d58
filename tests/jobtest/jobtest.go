// Package jobtest runs a test's function as the ranks of a real job.
//
// Each rank is the test binary itself, started by a freshly built mpirun. It
// reruns the test up to the call that started the job, so a test or subtest
// starts at most one such job, and does nothing before it that a rank must not.
package jobtest

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
)

const (
	// rankVariable is set in the ranks.
	rankVariable = "JOBTEST_IS_RANK"

	// defaultTimeout is far more than a job takes, and is reached only by a hang.
	defaultTimeout = time.Minute

	// grace is how long mpirun has to act on its own timeout before it is killed.
	grace = 15 * time.Second
)

// binDir holds mpirun while Main runs.
var binDir string

// Main is the TestMain of a package that starts jobs.
func Main(m *testing.M) {
	if IsRank() {
		m.Run()
		panic("jobtest: this rank's test ended before the call that started the job")
	}
	var err error
	if binDir, err = os.MkdirTemp("", "jobtest-"); err != nil {
		panic(err)
	}
	defer os.RemoveAll(binDir) //nolint:errcheck // the tests are over
	Overlap()
	m.Run()
}

// Overlap doubles the default of -parallel, for tests that spend most of their time waiting for jobs.
// It must come before the flags are parsed.
func Overlap() {
	if err := flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0))); err != nil {
		panic(err)
	}
}

// IsRank reports whether this process is a rank, on its way to the call that started its job.
func IsRank() bool { return os.Getenv(rankVariable) != "" }

// RankEnv returns the environment in which this test binary is a rank.
func RankEnv() []string {
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "NEMPI_") })
	return append(inherited, rankVariable+"=1", "GORACE=atexit_sleep_ms=0 halt_on_error=1")
}

// SkipIfShort skips, under -short, a test that starts a Go program. So the short
// suite runs under an emulator that the kernel knows nothing of.
func SkipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("starts processes")
	}
}

var mpirun = sync.OnceValues(func() (string, error) {
	path := filepath.Join(binDir, "mpirun")
	return path, build(path, "github.com/nempi/nempi/cmd/mpirun")
})

// Build returns the executable of a Go package, built with the test's own tags
// and the given flags.
func Build(t *testing.T, pkg string, flags ...string) string {
	t.Helper()
	SkipIfShort(t)
	path := filepath.Join(t.TempDir(), strings.TrimSuffix(filepath.Base(pkg), ".go"))
	require.NoError(t, build(path, pkg, flags...))
	return path
}

// build uses go run, which unlike go build keeps an executable in the build cache. So
// mpirun is linked once, and not by every package's tests. "Running" it copies it.
func build(path, pkg string, flags ...string) error {
	args := slices.Concat([]string{"run", "-exec", "cp", "-buildvcs=false", "-tags", buildSetting("-tags")}, flags, []string{pkg, path})
	if output, err := exec.Command("go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w\n%s", pkg, err, output)
	}
	return nil
}

func buildSetting(key string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if s.Key == key {
				return s.Value
			}
		}
	}
	return ""
}

// Race reports whether the race detector is on.
func Race() bool { return buildSetting("-race") == "true" }

// A Job says how to start ranks.
type Job struct {
	Ranks   int
	Env     []string      // NAME=value entries; no NEMPI_ variable is inherited
	Wrap    []string      // a command that each rank runs under
	Timeout time.Duration // a minute by default

	// Cue is text on mpirun's standard error that the ranks can wait for, with AwaitCue.
	Cue string

	// Joined gives each rank an mpirun of its own, which all -join. Their Result is as one mpirun's would be.
	Joined bool
}

// A Result is how a job ended.
type Result struct {
	Status         int
	Stdout, Stderr string
}

// Run passes main to mpi.Run in every rank. The job must succeed, with nothing
// on standard error. What it prints on standard output goes to the test's log.
func (j Job) Run(t *testing.T, main func(c *mpi.Comm) error) {
	t.Helper()
	result := j.Exec(t, func() { mpi.Run(main) })
	if result.Stdout != "" {
		t.Log(result.Stdout)
	}
	if result.Status != 0 || result.Stderr != "" {
		t.Fatalf("status %d, and on standard error:\n%s", result.Status, result.Stderr)
	}
}

// Exec makes main the whole program of every rank.
func (j Job) Exec(t *testing.T, main func()) Result {
	t.Helper()
	if IsRank() {
		main()
		os.Exit(0)
	}
	self, err := os.Executable()
	require.NoError(t, err)
	levels := strings.Split(t.Name(), "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	program := slices.Concat(j.Wrap, []string{self, "-test.run=" + strings.Join(levels, "/")})
	if j.Joined {
		return j.join(t, program)
	}
	return j.Mpirun(t, append([]string{"-n", strconv.Itoa(j.Ranks)}, program...)...)
}

// Mpirun runs mpirun with args, under j's Env and Timeout.
func (j Job) Mpirun(t *testing.T, args ...string) Result {
	t.Helper()
	return j.start(t, args)()
}

// start starts mpirun, and returns the function that waits for it.
func (j Job) start(t *testing.T, args []string) (wait func() Result) {
	t.Helper()
	SkipIfShort(t)
	require.NotEmpty(t, binDir, "TestMain must call jobtest.Main")
	path, err := mpirun()
	require.NoError(t, err)
	if j.Timeout == 0 {
		j.Timeout = defaultTimeout
	}
	ctx, cancel := context.WithTimeout(t.Context(), j.Timeout+grace)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, path, append([]string{"-timeout", j.Timeout.String()}, args...)...)
	cmd.Env = append(RankEnv(), j.Env...)
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = &stdout, &stderr, grace
	if j.Cue != "" {
		cue := cueWriter{&stderr, j.Cue, filepath.Join(t.TempDir(), "cue")}
		cmd.Stderr, cmd.Env = cue, append(cmd.Env, cueVariable+"="+cue.path)
	}
	require.NoError(t, cmd.Start())
	return func() Result {
		t.Helper()
		if err := cmd.Wait(); cmd.ProcessState == nil || ctx.Err() != nil {
			t.Fatalf("mpirun: %v\n%s", err, &stderr)
		}
		return Result{cmd.ProcessState.ExitCode(), stdout.String(), stderr.String()}
	}
}
