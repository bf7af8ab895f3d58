package main

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/tests/jobtest"
)

// patience is how long a test waits for an event that should come at once.
const patience = 30 * time.Second

// A testJob is a running mpirun.
type testJob struct {
	*testing.T
	cmd    *exec.Cmd
	stdout *bufio.Reader
	stderr bytes.Buffer
	tmp    string
	// witness is a pipe whose other end every process of the job inherits, so
	// it ends when the last of them does.
	witness *os.File
}

func start(t *testing.T, args ...string) *testJob { return startWith(t, nil, args...) }

// startWith is start, with more variables.
func startWith(t *testing.T, env []string, args ...string) *testJob {
	jobtest.SkipIfShort(t)
	j := &testJob{T: t, cmd: exec.Command("mpirun", args...), tmp: t.TempDir()}
	pipe := func() (r, w *os.File) {
		r, w, err := os.Pipe()
		require.NoError(t, err)
		require.NoError(t, r.SetReadDeadline(time.Now().Add(patience)))
		t.Cleanup(func() { _ = r.Close() })
		return r, w
	}
	stdout, theirStdout := pipe()
	witness, theirWitness := pipe()
	j.stdout, j.witness = bufio.NewReader(stdout), witness
	j.cmd.Stdout, j.cmd.Stderr = theirStdout, &j.stderr
	j.cmd.ExtraFiles = []*os.File{6: theirWitness}
	j.cmd.Env = append(os.Environ(), "GORACE="+noRaceSleep, "TMPDIR="+j.tmp, "GOTMPDIR=")
	j.cmd.Env = append(j.cmd.Env, env...)
	require.NoError(t, j.cmd.Start())
	t.Cleanup(func() { _ = j.cmd.Process.Kill() })
	require.NoError(t, theirStdout.Close())
	require.NoError(t, theirWitness.Close())
	return j
}

func (j *testJob) line() string {
	line, err := j.stdout.ReadString('\n')
	require.NoError(j, err)
	return strings.TrimSuffix(line, "\n")
}

func (j *testJob) expect(lines ...string) {
	for _, want := range lines {
		require.Equal(j, want, j.line())
	}
}

func (j *testJob) signal(sig syscall.Signal) { require.NoError(j, j.cmd.Process.Signal(sig)) }

// ends checks how the job ends, and that it leaves no process or file.
func (j *testJob) ends(status int, stderr string) {
	j.Helper()
	require.Equal(j, stderr, j.wait(status))
}

// wait is ends, and returns the job's stderr.
func (j *testJob) wait(status int) (stderr string) {
	j.Helper()
	_, err := io.ReadAll(j.witness)
	require.NoError(j, err, "a process is left")
	_ = j.cmd.Wait()
	require.Equal(j, status, j.cmd.ProcessState.ExitCode(), j.stderr.String())
	files, err := os.ReadDir(j.tmp)
	require.NoError(j, err)
	require.Empty(j, files)
	return j.stderr.String()
}

// wrapped runs a command behind a shell that does not hand over to it.
func wrapped(ranks, command string) []string {
	return []string{"-n", ranks, "sh", "-c", command + "; true"}
}

// slowBuild returns the variable under which a build leaves a file, says so on the witness, and never ends.
func slowBuild(t *testing.T) (path, program string) {
	const script = "#!/bin/sh\ntouch \"$GOTMPDIR/work\"\necho >&9\nexec sleep 60\n"
	bin := t.TempDir()
	syscall.ForkLock.RLock() // a fork that copied the descriptor would keep the script from running
	defer syscall.ForkLock.RUnlock()
	require.NoError(t, os.WriteFile(filepath.Join(bin, "go"), []byte(script), 0o777))
	return "PATH=" + bin + ":" + os.Getenv("PATH"), bin
}

// awaitBuild returns once a slowBuild has begun.
func (j *testJob) awaitBuild() {
	_, err := j.witness.Read(make([]byte, 1))
	require.NoError(j, err)
}

func TestRanksCleanUpOnSignal(t *testing.T) {
	t.Parallel()
	// The wrapper dies at once; the ranks behind it must still get their time.
	j := start(t, wrapped("2", "rank catch say=ready await say=saved")...)
	j.expect("ready", "ready")
	j.signal(syscall.SIGTERM)
	require.ElementsMatch(t, []string{"terminated", "terminated", "saved", "saved"}, []string{j.line(), j.line(), j.line(), j.line()})
	j.ends(143, "mpirun: ended by SIGTERM\n")
}

// overdue follows the ranks that were killed when their time to clean up ended.
const overdue = ", still running when the 1s to clean up ended; -grace gives more time\n"

func TestOnlyOverdueRanksAreNamed(t *testing.T) {
	t.Parallel()
	stubborn, obedient := "rank catch say=ready wait", "rank say=ready wait"
	for name, test := range map[string]struct {
		args []string
		want string
	}{
		"beside one that ends": {strings.Fields("-n 1 " + obedient + " : -n 1 " + stubborn), overdue},
		"behind dead wrappers": {slices.Concat(strings.Fields("-n 1 "+obedient+" :"), wrapped("1", stubborn)), overdue},
		"with its output elsewhere": {
			slices.Concat(strings.Fields("-n 1 "+obedient+" :"), wrapped("1", `(trap '' TERM; echo ready; exec sleep 60 >/dev/null 2>&1)`)), overdue,
		},
		"with -grace": {
			slices.Concat(strings.Fields("-grace 1 -n 1 "+obedient+" :"), wrapped("1", stubborn)),
			", still running when the 1s of -grace ended\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			j := start(t, test.args...)
			j.expect("ready", "ready")
			j.signal(syscall.SIGTERM)
			j.ends(143, "mpirun: killed rank 1"+test.want+"mpirun: ended by SIGTERM\n")
		})
	}
}

func TestRanksThatIgnoreSignalAreKilled(t *testing.T) {
	t.Parallel()
	j := start(t, wrapped("2", "rank catch say=ready await wait")...)
	j.expect("ready", "ready")
	j.signal(syscall.SIGINT)
	j.expect("interrupt", "interrupt")
	j.ends(130, "mpirun: killed ranks 0-1"+overdue+"mpirun: ended by SIGINT\n")
}

func TestWarningSignalsArePassedOnAndEndNothing(t *testing.T) {
	t.Parallel()
	for name, sig := range map[string]syscall.Signal{
		"USR1": syscall.SIGUSR1, "USR2": syscall.SIGUSR2, "ALRM": syscall.SIGALRM, "VTALRM": syscall.SIGVTALRM, "XCPU": syscall.SIGXCPU,
	} {
		j := start(t, "-n", "2", "sh", "-c", `trap 'echo $0; exit 0' $0; echo ready; while :; do sleep 0.05 & wait; done 2>/dev/null`, name)
		j.expect("ready", "ready")
		j.signal(sig)
		j.expect(name, name)
		j.ends(0, "")
	}
}

func TestRedrawnLineShowsInAPipe(t *testing.T) {
	t.Parallel()
	j := start(t, "-n", "1", "sh", "-c", `printf '10%%\r'; exec sleep 60`, ":", "-n", "1", "sleep", "60")
	shown, err := j.stdout.ReadString('\r')
	require.NoError(t, err)
	require.Equal(t, "10%\r", shown)
	j.signal(syscall.SIGTERM)
	j.ends(143, "mpirun: ended by SIGTERM\n")
}

func TestFailureKillsBehindWrappers(t *testing.T) {
	t.Parallel()
	j := start(t, append(wrapped("2", "rank init wait"), ":", "-n", "1", "rank", "init", "raise=9")...)
	j.ends(137, "mpirun: rank 2 was killed by SIGKILL\n")
}

func TestRanksNoticeTheLaunchersDeath(t *testing.T) {
	t.Parallel()
	j := start(t, wrapped("2", "rank init tether say=ready wait")...)
	j.expect("ready", "ready")
	j.signal(syscall.SIGKILL)
	j.ends(-1, "")
}

func TestTimeoutEndsJobWhoseOutputNobodyReads(t *testing.T) {
	t.Parallel()
	start(t, "-timeout", "0.2", "-n", "2", "yes").ends(124, "mpirun: timed out after 200ms\n")
}

func TestDetachedChildIsNeitherAwaitedNorKilled(t *testing.T) {
	t.Parallel()
	j := start(t, "-n", "1", "sh", "-c", `(trap 'echo alive >&9; kill $!; exit' USR2; sleep 60 & sh -c 'echo $PPID'; wait) &`)
	pid, err := strconv.Atoi(j.line())
	require.NoError(t, err)
	require.NoError(t, j.cmd.Wait())
	require.NoError(t, syscall.Kill(pid, syscall.SIGUSR2))
	said, err := io.ReadAll(j.witness)
	require.NoError(t, err)
	require.Equal(t, "alive\n", string(said))
}

func TestLongLinesStayWhole(t *testing.T) {
	t.Parallel()
	const ranks, long = 8, 1 << 20
	j := start(t, "-n", strconv.Itoa(ranks), "rank", "init", "line=1048576", "line=1048576", "unfinished=1048576", "finalize")
	out, err := io.ReadAll(j.stdout)
	require.NoError(t, err)
	var lines [ranks]int
	for line := range bytes.SplitSeq(out, []byte("\n")) {
		require.Equal(t, []int{long, long}, []int{len(line), bytes.Count(line, line[:1])})
		lines[line[0]-'0']++
	}
	require.Equal(t, [ranks]int{3, 3, 3, 3, 3, 3, 3, 3}, lines)
	j.ends(0, "")
}
