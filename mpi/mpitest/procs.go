package mpitest

import (
	"cmp"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"weak"

	"github.com/nempi/nempi/internal/launch"
	"github.com/nempi/nempi/mpi"
)

// RunProcs is like [Run], but each rank is a process (as under mpiexec -n), so ranks
// share no variables, and messages cross real shared memory.
//
// Each process is the test binary, started again. It runs TestMain and the test up to
// this call, skipping earlier calls of RunProcs. So the test must take the same path in
// every process. The process then runs f and exits, without running the test's deferred
// calls or t.Cleanup; its temporary files are removed for it.
//
// What a rank logs or prints from f goes to the test's log, after "[rank] ". When one
// rank fails, the others are killed.
func RunProcs(t *testing.T, n int, f func(c *mpi.Comm) error) {
	t.Helper()
	call := nameCall(t)
	if wantedCall != "" {
		actAsRank(t, call, f)
		return
	}
	out := newTranscript(t.Output())
	failure, err := launchRanks(t, n, call, out)
	if err != nil {
		t.Fatalf("mpitest: cannot start the ranks: %v", err)
	}
	switch cause := out.cause(n, failure); {
	case cause == "":
	case isSkip(cause):
		t.Skipf("mpitest: %s", cause)
	default:
		t.Fatalf("mpitest: %s", cause)
	}
}

// calls counts each test's calls of RunProcs. Under -count a name comes again,
// with a new T.
var calls = struct {
	sync.Mutex
	of map[weak.Pointer[testing.T]]int
}{of: map[weak.Pointer[testing.T]]int{}}

// nameCall returns a name for a call of RunProcs that is the same in a rank.
func nameCall(t *testing.T) string {
	calls.Lock()
	defer calls.Unlock()
	test := weak.Make(t)
	calls.of[test]++
	return fmt.Sprintf("call %d of %s", calls.of[test], t.Name())
}

// The process as it started, before any test moved it.
var (
	startDir, errStartDir = os.Getwd()
	startArgs             = slices.Clone(os.Args[1:])
)

// launchRanks runs the job to its end, and writes its output to out.
func launchRanks(t *testing.T, n int, call string, out *transcript) (_ *launch.Failure, err error) {
	self, err := os.Executable()
	if err = cmp.Or(err, errStartDir); err != nil {
		return nil, err
	}
	// A rank never cleans up, and may be killed. The name is short, unlike those
	// of t.TempDir, because the paths of sockets must be.
	temp, err := os.MkdirTemp("", "mpitest") //nolint:usetesting // see above
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(temp)) }()
	stdout, closeStdout, err := out.open()
	if err != nil {
		return nil, err
	}
	defer closeStdout()
	stderr, closeStderr, err := out.open()
	if err != nil {
		return nil, err
	}
	defer closeStderr()
	return launch.Run(&launch.Config{
		ID:       rand.Text(),
		Programs: []launch.Program{{Name: self, Args: rankArgs(t.Name()), Ranks: n, Dir: startDir}},
		Env: append(os.Environ(), callVariable+"="+call, "TMPDIR="+temp, "GOTMPDIR="+temp,
			"GORACE=atexit_sleep_ms=0 "+os.Getenv("GORACE")), // or each rank would sleep for a second
		Stdout: stdout, Stderr: stderr, TagOutput: true,
		Timeout: timeLimit(t),
	}), nil
}

// sharedFlags are the flags of package testing that ranks keep. The others
// choose tests, repeat them, or name files that this process writes.
var sharedFlags = []string{"test.short", "test.fullpath", "test.parallel", "test.gocoverdir"}

// rankArgs returns this process's arguments, amended to run only the named test,
// once, and to print its log as it goes.
func rankArgs(test string) []string {
	var amendments []string
	flag.Visit(func(f *flag.Flag) {
		if strings.HasPrefix(f.Name, "test.") && !slices.Contains(sharedFlags, f.Name) {
			amendments = append(amendments, "-"+f.Name+"="+f.DefValue)
		}
	})
	levels := strings.Split(test, "/")
	for i, level := range levels {
		levels[i] = "^" + regexp.QuoteMeta(level) + "$"
	}
	amendments = append(amendments, "-test.v=true", "-test.run="+strings.Join(levels, "/"))

	flags := max(len(startArgs)-flag.NArg(), 0)
	if flags > 0 && startArgs[flags-1] == "--" {
		flags--
	}
	return slices.Concat(startArgs[:flags], amendments, startArgs[flags:])
}
