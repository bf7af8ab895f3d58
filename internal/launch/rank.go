package launch

import (
	"errors"
	"syscall"
	"time"
)

// A rank is one process that was started, and the process group that it leads.
type rank struct {
	id, pid        int
	conn           *stream // the PMI socket
	stdout, stderr *stream

	status    syscall.WaitStatus // once reaped
	reaped    bool
	served    bool // the PMI server has read its last request
	killed    bool // we sent SIGKILL before it was reaped
	groupGone bool // so pid may now be a stranger's
	failed    bool // under a Grace; the others have been told, or will be
	explained bool // the user is told why it failed

	finishedOff time.Time // when what was left of a failed rank was killed
}

// reap collects the rank's exit status, and reports whether there was one.
func (r *rank) reap() bool {
	pid, err := syscall.Wait4(r.pid, &r.status, syscall.WNOHANG, nil)
	if err == nil && pid == 0 {
		return false
	}
	r.reaped = true
	r.signal(0)
	return true
}

// signal sends sig to the rank and all that it started and did not detach.
func (r *rank) signal(sig syscall.Signal) {
	if r.groupGone || !errors.Is(syscall.Kill(-r.pid, sig), syscall.ESRCH) {
		return
	}
	if r.reaped {
		r.groupGone = true
	} else {
		_ = syscall.Kill(r.pid, sig) // it has left its group, or has just died
	}
}

// groupLives reports whether the rank, or something that it started, is still there.
func (r *rank) groupLives() bool {
	r.signal(0)
	return !r.groupGone
}

func (r *rank) kill() {
	r.signal(syscall.SIGKILL)
	if !r.reaped {
		r.killed = true
		_ = syscall.Kill(r.pid, syscall.SIGKILL) // in case it has left its group
	}
}

// close hangs up on whatever still holds the rank's PMI socket.
func (r *rank) close() { _ = r.conn.Close() }
