package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/tests/jobtest"
)

const ctrlC, ctrlZ, ctrlBackslash = "\x03", "\x1a", "\x1c"

// A shell is an interactive bash on a terminal of its own, which does not echo.
type shell struct {
	*testing.T
	bash     *os.Process
	keyboard *os.File
	unread   []byte // what the screen has shown since the last match
}

func startShell(t *testing.T) *shell {
	t.Parallel()
	keyboard, tty, _ := openTerminal(t)
	cmd := exec.Command("bash", "--norc", "--noediting", "-i")
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "PS1=<prompt>", "HISTFILE=", "LC_ALL=C", "GORACE="+noRaceSleep)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = tty, tty, tty
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Signal(syscall.SIGHUP) // which it passes on to its jobs
		_ = keyboard.Close()                   // or a signal just before its read would wait for the read to end
		_ = cmd.Wait()
	})
	s := &shell{T: t, bash: cmd.Process, keyboard: keyboard}
	s.enter("stty -echo; set -b; ulimit -c 0; echo $((6*7))", `42\s+<prompt>`)
	return s
}

// press types keys, and waits until the screen matches want. It returns the match's last group.
func (s *shell) press(keys, want string) string {
	s.Helper()
	_, err := s.keyboard.WriteString(keys)
	require.NoError(s, err)
	pattern := regexp.MustCompile("(?s)" + want)
	for buf := make([]byte, 4096); ; {
		if at := pattern.FindSubmatchIndex(s.unread); at != nil {
			group := string(s.unread[at[len(at)-2]:at[len(at)-1]])
			s.unread = s.unread[at[1]:]
			return group
		}
		n, err := s.keyboard.Read(buf)
		require.NoError(s, err, "want %q, and the screen has %q", want, s.unread)
		s.unread = append(s.unread, buf[:n]...)
	}
}

func (s *shell) enter(line, want string) string {
	s.Helper()
	return s.press(line+"\n", want)
}

// awaitState waits until a process is in a state that /proc has this letter for.
func (s *shell) awaitState(pid, letter string) {
	s.Helper()
	require.Eventually(s, func() bool {
		stat, _ := os.ReadFile("/proc/" + pid + "/stat")
		return strings.Contains(string(stat), ") "+letter+" ")
	}, patience, time.Millisecond)
}

// suspend presses Ctrl-Z, and waits for the prompt and for a process to stop. Until
// a reader has, the kernel may still give it keys that are meant for the shell.
func (s *shell) suspend(pid string) {
	s.Helper()
	s.press(ctrlZ, `Stopped.*<prompt>`)
	s.awaitState(pid, "T")
}

// echoer is a rank that answers each line, beside one that only says its pid.
const echoer = `mpirun -n 1 sh -c 'while read x; do echo "got $x. I am $$."; done' : -n 1 sh -c 'echo "pid $$."; exec sleep 60'`

func TestBackgroundJobStopsToRead(t *testing.T) {
	s := startShell(t)
	s.enter(`mpirun -n 2 sh -c 'read x && echo "got $x."; true' &`, `rank 0 needs the terminal.*Stopped`)
	s.enter("echo $((7*7))", `49`)
	s.enter("bg", `Stopped`)
	s.enter("fg; echo status $?", `mpirun -n 2`)
	s.enter("one", `got one\..*status 0`)
}

func TestBackgroundJobThatDoesNotReadRunsOn(t *testing.T) {
	startShell(t).enter("mpirun -n 2 true & wait $!; echo status $?", `status 0`)
}

func TestStoppedJobCanBeKilled(t *testing.T) {
	s := startShell(t)
	s.enter("mpirun -n 2 cat &", `Stopped`)
	s.enter("kill %1", `mpirun: ended by SIGTERM`)
}

func TestCtrlZStopsEveryRank(t *testing.T) {
	s := startShell(t)
	pid := s.enter(echoer, `pid (\d+)\.`)
	s.suspend(s.enter("one", `got one\. I am (\d+)\.`))
	s.awaitState(pid, "T")
	s.enter("bg", `rank 0 needs the terminal.*Stopped`)
	s.enter("echo $((7*7))", `49`)
	s.enter("fg", `mpirun -n 1`)
	s.enter("two", `got two\.`)
	s.awaitState(pid, "S")
	s.press(ctrlC, `mpirun: ended by SIGINT\s+<prompt>`)
}

func TestCtrlZAndBgOfAJobThatDoesNotRead(t *testing.T) {
	s := startShell(t)
	pid := s.enter(`mpirun -n 1 sh -c 'echo "pid $$."; exec sleep 60' | cat`, `pid (\d+)\.`)
	s.suspend(pid)
	s.enter("bg", `<prompt>`)
	s.awaitState(pid, "S")
	s.enter("kill %1", `mpirun: ended by SIGTERM`)
}

func TestKeysReachEveryRankOnceWhileOneHasTheTerminal(t *testing.T) {
	for name, key := range map[string]string{"INT": ctrlC, "QUIT": ctrlBackslash} {
		t.Run(name, func(t *testing.T) {
			s := startShell(t)
			const rank = `trap "echo heard; h=1" INT QUIT; read x; echo ready; until [ $h ]; do sleep 0.05 & wait; done; sleep 0.2; echo saved`
			s.enter(`mpirun -grace 1h -n 1 sh -c '`+rank+`' : -n 1 sh -c 'trap "echo heard; exit 0" INT QUIT; echo up; while :; do sleep 0.05 & wait; done'; echo status $?`, `up`)
			s.enter("one", `ready`)
			shown := s.press(key, `(.*)status 0`)
			require.Equal(t, 2, strings.Count(shown, "heard"), shown)
			require.Contains(t, shown, "saved")
		})
	}
}

func TestCtrlCReachesTheScriptThatRunsTheJob(t *testing.T) {
	s := startShell(t)
	s.enter(`sh -c 'trap "echo script heard" INT; mpirun -n 2 cat; echo status $?; read x; echo "script got $x"'`, ``)
	s.enter("one", `one`)
	s.press(ctrlC, `ended by SIGINT.*script heard.*status 130`)
	s.enter("two", `script got two`)
}

func TestAnyRankCanPromptOnTheTerminal(t *testing.T) {
	const prompt = `sh -c 'stty -echo </dev/tty; printf "word $PMI_RANK?" >/dev/tty; read x </dev/tty; echo "got $x."'`
	for name, args := range map[string]string{
		"rank 0":                "-n 1 " + prompt,
		"rank 0 with no input":  "-n 1 " + prompt + " </dev/null",
		"rank 1":                "-n 1 true : -n 1 " + prompt,
		"behind timeout":        "-n 1 true : -n 1 timeout 60 " + prompt,
		"beside a rank's input": "-n 1 stty -echo : -n 1 " + prompt,
	} {
		t.Run(name, func(t *testing.T) {
			s := startShell(t)
			s.enter("stty tostop; mpirun "+args+"; echo status $?", `word \d\?`)
			s.enter("secret", `got secret\..*status 0`)
		})
	}
}

// Such a program repeats its read until it has the terminal, and each try signals its group.
func TestRankThatCatchesTheTerminalsStopCanRead(t *testing.T) {
	const reader = `bash -c 'trap : TTIN; until read x; do :; done; echo "got $x."'`
	for name, wrapper := range map[string]string{"alone": "", "behind a shell": `sh -c '"$@"; true' sh`, "behind timeout": "timeout 60"} {
		t.Run(name, func(t *testing.T) {
			s := startShell(t)
			s.enter("mpirun -n 1 "+wrapper+" "+reader+"; echo status $?", ``)
			s.enter("one", `got one\..*status 0`)
		})
	}
}

// stopLauncher does to the launcher's group what the terminal does while it refuses
// a write. Some of the signals come between a child's fork and its move to another group.
const stopLauncher = `for i in {1..30000}; do kill -TTOU -$PPID; done`

func TestRanksGetTheTerminalWhileItStopsTheLauncher(t *testing.T) {
	s := startShell(t)
	s.enter(`mpirun -n 4 sh -c 'until [ -e go ]; do sleep 0.01; done; stty -echo </dev/tty' : -n 1 bash -c ': >go; `+stopLauncher+`'; echo status $?`, `status 0`)
}

// Ctrl-C must come to the launcher first, or the rank would die with its figures.
func TestRankWithFiguresDoesNotKeepTheTerminal(t *testing.T) {
	s := startShell(t)
	s.enter(`mpirun -stats -n 1 sh -c 'rank init wait & read x; echo "launcher $PPID."; read x; echo "got $x."; wait'`, ``)
	launcher := s.enter("one", `launcher (\d+)\.`)
	require.Eventually(t, func() bool {
		stat, _ := os.ReadFile("/proc/" + launcher + "/stat")
		const foregroundGroup = 7
		fields := strings.Fields(string(stat))
		return len(fields) > foregroundGroup && fields[foregroundGroup] == launcher
	}, patience, time.Millisecond)
	s.enter("two", `got two\.`)
}

func TestHangUpReachesEveryRankWhileOneHasTheTerminal(t *testing.T) {
	s := startShell(t)
	pid := s.enter(echoer, `pid (\d+)\.`)
	s.enter("one", `got one\.`)
	require.NoError(t, s.bash.Kill()) // so it passes nothing on, and the kernel tells the foreground group
	require.Eventually(t, func() bool {
		_, err := os.Stat("/proc/" + pid)
		return err != nil
	}, patience, time.Millisecond)
}

func TestPagerGetsTheTerminalBack(t *testing.T) {
	s := startShell(t)
	const pager = `sh -c 'read x; echo "pager shows $x"; read x </dev/tty; echo "pager got $x"'`
	s.enter(`mpirun -n 1 sh -c 'read x; echo $x; exec sleep 60' | `+pager, ``)
	s.enter("one", `pager shows one`)
	s.enter("two", `pager got two`)
}

func TestOrphanedJobThatReadsFailsAtOnce(t *testing.T) {
	s := startShell(t)
	s.enter(`mkfifo go; (sh -c 'cat go; mpirun -n 1 cat /dev/tty; echo status $?' &); echo >go`,
		`mpirun: rank 0 was stopped by SIGTTIN for using the terminal, and the job cannot come to the foreground.*status 1`)
}

// The test does what a rank may: it shares the open terminal or pipe with the launcher.
func TestNonBlockingOutputLosesNoLine(t *testing.T) {
	t.Parallel()
	const lines = 100_000
	for name, open := range map[string]func(*testing.T) (r, w *os.File){
		"terminal": func(t *testing.T) (r, w *os.File) {
			r, w, _ = openTerminal(t)
			return r, w
		},
		"pipe": func(t *testing.T) (r, w *os.File) {
			jobtest.SkipIfShort(t)
			r, w, err := os.Pipe()
			require.NoError(t, err)
			t.Cleanup(func() { _, _ = r.Close(), w.Close() })
			require.NoError(t, r.SetDeadline(time.Now().Add(patience)))
			return r, w
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, w := open(t)
			fd := int(w.Fd())
			require.NoError(t, unix.SetNonblock(fd, false))
			cmd := exec.Command("mpirun", "-n", "1", "sh", "-c", fmt.Sprintf("echo 0; read x; seq %d", lines))
			cmd.Stdout, cmd.Stderr = w, w
			proceed, err := cmd.StdinPipe()
			require.NoError(t, err)
			require.NoError(t, cmd.Start())
			defer func() { _ = cmd.Process.Kill() }()
			screen := bufio.NewScanner(r)
			for i := 0; i <= lines; i++ {
				if !screen.Scan() || screen.Text() != strconv.Itoa(i) {
					t.Fatalf("line %d is %q: %v", i, screen.Text(), screen.Err())
				}
				if i == 0 {
					require.NoError(t, unix.SetNonblock(fd, true))
					require.NoError(t, proceed.Close())
				}
			}
			require.NoError(t, cmd.Wait())
		})
	}
}
