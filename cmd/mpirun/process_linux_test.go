//go:build !portable

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKilledLauncherLeavesNoProcess(t *testing.T) {
	t.Parallel()
	// These ranks never call Init, so nothing but the kernel can end them. The
	// first is tied before the second starts, and that one has no wrapper.
	j := start(t, append(wrapped("1", "rank say=ready hang"), ":", "-n", "1", "rank", "say=ready", "hang")...)
	j.expect("ready", "ready")
	j.signal(syscall.SIGKILL)
	j.ends(-1, "")
}

func TestKilledLauncherLeavesNoBuild(t *testing.T) {
	t.Parallel()
	source := filepath.Join(t.TempDir(), "main.go")
	require.NoError(t, os.WriteFile(source, []byte(`package main
import "time"
import "os"
func main() { os.Stdout.WriteString("ready\n"); time.Sleep(time.Minute) }`), 0o666))
	j := start(t, "-n", "1", source)
	j.expect("ready")
	j.signal(syscall.SIGKILL)
	j.ends(-1, "")
}

func TestKilledLauncherStopsTheBuild(t *testing.T) {
	t.Parallel()
	path, program := slowBuild(t)
	j := startWith(t, []string{path}, "-n", "1", program)
	j.awaitBuild()
	j.signal(syscall.SIGKILL)
	j.wait(-1)
}

func TestRanksStartWhileTheTerminalStopsTheLauncher(t *testing.T) {
	for name, env := range map[string]string{"as usual": "", "on one thread": "GOMAXPROCS=1", "while collecting garbage": "GOMAXPROCS=2 GOGC=1"} {
		t.Run(name, func(t *testing.T) {
			startShell(t).enter(env+` mpirun -n 1 bash -c '`+stopLauncher+`' : -n 150 true; echo status $?`, `status 0`)
		})
	}
}

func TestBindToCore(t *testing.T) {
	t.Parallel()
	n := min(runtime.NumCPU(), 4)
	j := start(t, "-bind-to", "core", "-n", fmt.Sprint(n), "grep", "Cpus_allowed_list", "/proc/self/status")
	cores := map[string]bool{}
	for range n {
		line := j.line()
		require.Regexp(t, `:\s+\d+$`, line)
		cores[line] = true
	}
	require.Len(t, cores, n)
	j.ends(0, "")
}

// A script's timeout(1) makes a process group that the launcher knows nothing of.
func TestProgramInAGroupOfItsOwnCanRead(t *testing.T) {
	s := startShell(t)
	reader := s.enter(`mpirun -n 1 sh -c 'timeout 60 sh -c "echo pid \$$.; exec sed -u s/^/got./"; `+
		`read x; echo "wrapper got $x."; timeout 60 sed -u s/^/again./; true'`, `pid (\d+)\.`)
	s.enter("one", `got\.one`)
	s.suspend(reader)
	s.enter("fg", `mpirun -n 1`)
	s.enter("two", `got\.two`)
	s.enter("\x04three", `wrapper got three\.`)
	s.enter("four", `again\.four`)
	s.press(ctrlC, `mpirun: ended by SIGINT\s+<prompt>`)
}
