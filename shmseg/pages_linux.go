//go:build linux && !portable

package shmseg

import (
	"os"

	"golang.org/x/sys/unix"
)

func commit(file *os.File, at, n int) error {
	return os.NewSyscallError("fallocate", unix.Fallocate(int(file.Fd()), 0, int64(at), int64(n)))
}

const canDiscard = true

func discard(file *os.File, at, n int) error {
	const mode = unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_KEEP_SIZE
	return os.NewSyscallError("fallocate", unix.Fallocate(int(file.Fd()), mode, int64(at), int64(n)))
}
