//go:build linux

package arena

import (
	"runtime"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/memlimit"
)

// denyPaging makes the calls that an arena could make fail on this thread.
func denyPaging() error {
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // the call's number
	for _, call := range []uint32{unix.SYS_FALLOCATE, unix.SYS_PWRITE64, unix.SYS_FSTAT, unix.SYS_OPENAT} {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: call, Jf: 1},
			unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSPC)})
	}
	filter = append(filter, unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, 0, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return errno
	}
	return nil
}

func TestAWarmBlockNeedsNoSystemCall(t *testing.T) {
	heaps := host(2, false)
	h, other := heaps[0], heaps[1]
	rounds := func() {
		require.NoError(t, h.Release(alloc(t, h, 1<<20)))
		require.NoError(t, other.Release(give(t, h, other, alloc(t, h, 1<<20))))
	}
	rounds()
	runtime.LockOSThread() // for good, so that the thread ends with the test
	if err := denyPaging(); err != nil {
		t.Skip("no seccomp here:", err)
	}
	h.limits = func() memlimit.Limits { t.Error("the limits were read"); return memlimit.Limits{} }
	for range 100 {
		rounds()
	}
	assert.Zero(t, testing.AllocsPerRun(100, func() {
		mem, _ := h.Alloc(1<<20, true)
		_ = h.Release(mem)
	}))
	_, err := h.Alloc(2<<20, true)
	require.ErrorContains(t, err, "no space left", "a cold block shows that the calls do fail")
	audit(t, h)
}
