package launch

import (
	"bufio"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// No loop runs this job, so no deadline can kill its rank.
func TestSecondInterruptKillsAtOnce(t *testing.T) {
	cmd := exec.CommandContext(t.Context(), "sh", "-c", "trap '' INT; echo; exec sleep 30")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	ready, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	_, err = bufio.NewReader(ready).ReadByte()
	require.NoError(t, err)
	j := &job{notes: &notes{}, ranks: []*rank{{pid: cmd.Process.Pid}}}

	j.onSignal(syscall.SIGINT)
	require.True(t, j.ending)
	j.interrupted = time.Now().Add(time.Hour)
	j.onSignal(syscall.SIGINT)
	require.False(t, j.killed, "an echo of the first signal is not a second")

	j.interrupted = time.Now().Add(-2 * echoTime)
	j.onSignal(syscall.SIGINT)
	require.EqualError(t, cmd.Wait(), "signal: killed")
	require.Equal(t, &Failure{Status: 130, Message: "ended by SIGINT"}, j.verdict.failure)
}
