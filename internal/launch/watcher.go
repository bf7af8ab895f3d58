package launch

import (
	"errors"
	"os"
	"syscall"
	"time"
)

// watcherScript waits for its input to end. Some shells ignore SIGQUIT, and the others would dump core.
const watcherScript = `trap 'exit 131' QUIT; read -r _; exit 0`

// A watcher is an idle child in some process group. The first signal to that group
// stops or kills it, and so we learn of a signal that was not sent to us.
type watcher struct {
	pid    int
	input  int // it exits when this is closed, also by our death
	status syscall.WaitStatus
	waited bool // status is set
}

// stillTime is how long a busy machine may take to run a process, and so to stop it. Nobody at a terminal notices it.
const stillTime = 10 * time.Millisecond

// holdStill stops the groups of ranks that are to get a watcher. A program that catches
// SIGTTIN repeats its read without end, and each try signals its group. That would stop
// the watcher before its exec, however often it was continued.
func holdStill(ranks ...*rank) {
	for _, r := range ranks {
		r.signal(syscall.SIGSTOP)
	}
	time.Sleep(stillTime) // most of a group are not our children, so there is no event to wait for
}

func (t *terminal) startWatcher(group int) (*watcher, error) {
	ends, err := pipe()
	if err != nil {
		return nil, err
	}
	defer closeAll(ends[0])
	var pid int
	t.guardFork(group, func() {
		pid, err = syscall.ForkExec("/bin/sh", []string{"mpirun-watcher", "-c", watcherScript}, &syscall.ProcAttr{
			Files: []uintptr{uintptr(ends[0]), uintptr(ends[0]), uintptr(ends[0])},
			Sys:   &syscall.SysProcAttr{Setpgid: true, Pgid: group},
		})
	})
	if err != nil {
		closeAll(ends[1])
		return nil, &os.PathError{Op: "start", Path: "/bin/sh", Err: err}
	}
	return &watcher{pid: pid, input: ends[1]}, nil
}

// hasHeard reports whether a signal has stopped or killed the watcher.
func (w *watcher) hasHeard() bool {
	w.waited = w.waited || w.wait(syscall.WUNTRACED|syscall.WNOHANG)
	return w.waited
}

// end ends the watcher. It returns the signal that had been sent to its group by then, or 0.
func (w *watcher) end() syscall.Signal {
	closeAll(w.input)
	if !w.waited {
		w.wait(syscall.WUNTRACED)
	}
	if sig := stopSignal(w.status); sig != 0 {
		_ = syscall.Kill(w.pid, syscall.SIGKILL) // it is our child, and not yet reaped
		w.wait(0)
		return sig
	}
	if w.status.Signaled() {
		return w.status.Signal()
	}
	return syscall.Signal(max(0, w.status.ExitStatus()-statusSignalled))
}

func (w *watcher) wait(options int) (changed bool) {
	for {
		pid, err := syscall.Wait4(w.pid, &w.status, options, nil)
		if !errors.Is(err, syscall.EINTR) {
			return pid != 0
		}
	}
}

// canBeResumed reports whether a shell could bring our process group to the foreground. If
// none could, the group is orphaned, and the kernel does not let SIGTTIN stop its members.
func (t *terminal) canBeResumed() bool {
	w, err := t.startWatcher(syscall.Getpgrp())
	if err != nil {
		return false
	}
	_ = syscall.Kill(w.pid, syscall.SIGTTIN) // it is our child, and not yet reaped
	return w.end() != 0
}
