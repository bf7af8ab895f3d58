//go:build !linux || portable

package launch

import (
	"errors"
	"syscall"
)

// processAttr gives a rank a process group.
func processAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// hidesTerminalStops cannot tell here, so any process may.
func hidesTerminalStops(int) bool { return true }

// stoppedApart cannot see a rank's descendants here.
func stoppedApart(int, int) (int, syscall.Signal) { return 0, 0 }

// continueBeforeExec cannot find our children here, so it continues the group that one is joining, unless that is a new one.
func continueBeforeExec(group int) {
	if group != 0 {
		_ = syscall.Kill(-group, syscall.SIGCONT) // if the group has gone, the child fails to join it
	}
}

// A tether ties nothing here. When this process dies, ranks that have called
// Init end themselves, because their PMI sockets close.
type tether struct{}

func newTether() (*tether, error) { return &tether{}, nil }

func (*tether) forkExec(path string, argv []string, attr *syscall.ProcAttr) (int, error) {
	return syscall.ForkExec(path, argv, attr)
}

func (*tether) release() {}

const canBind = false

// A binder cannot be made here.
type binder struct{}

func newBinder() (*binder, error)    { return nil, errors.ErrUnsupported }
func (*binder) bindThread(int) error { return errors.ErrUnsupported }
func (*binder) unbindThread()        {}

// launcherAttributes has no way to tie another launcher's life to ours.
func launcherAttributes() *syscall.SysProcAttr { return nil }
