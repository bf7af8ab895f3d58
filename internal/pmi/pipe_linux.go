//go:build !portable

package pmi

import (
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// awaitRead waits, until the deadline at most, for the reader of a pipe to have
// taken all that is in it. Any other file needs no wait.
func awaitRead(f *os.File, deadline time.Time) {
	if info, err := f.Stat(); err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		return
	}
	for time.Now().Before(deadline) {
		if unread, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCINQ); err != nil || unread == 0 {
			return
		}
		time.Sleep(time.Millisecond) // no event says that a pipe is empty
	}
}
