//go:build !portable

package launch

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWrapperIsHeldUntilPrepared(t *testing.T) {
	var stat []byte
	pid, err := forkExecHeld("/bin/sh", []string{"sh", "-c", "exit 7"}, &syscall.ProcAttr{Sys: processAttr(false)}, func(pid int) {
		stat, _ = os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	})
	require.NoError(t, err)
	var status syscall.WaitStatus
	_, err = syscall.Wait4(pid, &status, 0, nil)
	require.NoError(t, err)
	require.Equal(t, 7, status.ExitStatus())
	if syscall.PtraceDetach(pid) != syscall.ESRCH {
		t.Skip("this system forbids ptrace")
	}
	require.Contains(t, string(stat), "(sh) t ")
}

func TestOnlyWrappersAreHeld(t *testing.T) {
	require.True(t, worthHolding("/bin/sh"))
	require.False(t, worthHolding("/proc/self/exe"))
}
