// Package nosignal writes to sockets without raising SIGPIPE when the other end has
// gone. Go ignores that signal, but it kills a rank that is a C program.
package nosignal

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/race"
)

// A Socket is a file that is one, and whose writes raise no signal.
type Socket struct{ *os.File }

// WriteString is Write for a string.
func (s Socket) WriteString(text string) (int, error) { return s.Write([]byte(text)) }

// Write is that of os.File in all else.
func (s Socket) Write(p []byte) (written int, err error) {
	if race.Enabled { // only this shows the detector that a read follows the write that it returns
		return s.File.Write(p)
	}
	raw, err := s.SyscallConn()
	if err != nil {
		return 0, err
	}
	ended := raw.Write(func(fd uintptr) (done bool) {
		for err = nil; written < len(p) && (err == nil || errors.Is(err, unix.EINTR)); {
			var n int
			n, err = unix.SendmsgN(int(fd), p[written:], nil, nil, unix.MSG_NOSIGNAL)
			written += max(n, 0)
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	switch {
	case errors.Is(ended, os.ErrDeadlineExceeded):
		err = ended
	case ended != nil:
		err = os.ErrClosed
	case err == nil:
		return written, nil
	}
	return written, &os.PathError{Op: "write", Path: s.Name(), Err: err}
}
