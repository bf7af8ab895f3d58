package launch

import (
	"errors"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// A terminal is this process's controlling terminal, which its ranks share. If there
// is none, it is the zero value. jobcontrol.go says when it changes hands.
type terminal struct {
	exists     bool
	fd         int
	modes      *term.State // as they were before the job; nil unless they are ours to restore
	standalone bool        // this process does nothing but run the job
	shown      bool        // the job's stdout is a terminal; else it may be a pager that changes the modes

	holder   *rank // whose group we have put in the foreground
	watchers map[*rank]*watcher
	apart    []*rank        // stand for the groups that ranks' programs have made, and that have asked for the terminal
	stopping bool           // we have sent our own group the signal that stops the job
	relayed  syscall.Signal // we have sent it to our own group, and acted on it already

	forking   bool // between beginForks and endForks
	gcPercent int  // as it was before

	denied chan os.Signal   // SIGTTIN and SIGTTOU to this process; nil unless Standalone
	check  <-chan time.Time // when to look for ranks that need a watcher
}

func (t *terminal) open(cfg *Config) {
	fd, err := syscall.Open("/dev/tty", syscall.O_WRONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	*t = terminal{exists: true, fd: fd, standalone: cfg.Standalone, shown: isTerminal(cfg.Stdout), watchers: map[*rank]*watcher{}, check: time.After(checkTime)}
	if cfg.Standalone {
		if t.isOurs() {
			t.saveModes()
		}
		// Catching them also gives the ranks the default action, if our caller ignores them.
		t.denied = make(chan os.Signal, 1)
		signal.Notify(t.denied, syscall.SIGTTIN, syscall.SIGTTOU)
	}
}

func (t *terminal) saveModes() {
	if t.modes == nil && t.shown {
		t.modes, _ = term.GetState(t.fd) // without them nothing is restored
	}
}

// close puts back the modes after a job that was cut short, in which the ranks had no chance to.
func (t *terminal) close(cutShort bool) {
	if !t.exists {
		return
	}
	t.dismissAll()
	if t.standalone {
		signal.Ignore(syscall.SIGTTOU) // nobody is left to act on it, and the last message must get through
	}
	if cutShort && t.modes != nil && t.isOurs() {
		_ = term.Restore(t.fd, t.modes) // a terminal that refuses has gone
	}
	closeAll(t.fd)
}

// foreground returns the process group that has the terminal, or 0.
func (t *terminal) foreground() int {
	group, err := unix.IoctlGetInt(t.fd, unix.TIOCGPGRP)
	if err != nil {
		return 0
	}
	return group
}

func (t *terminal) isOurs() bool { return t.foreground() == syscall.Getpgrp() }

// isHandedOver reports whether the holder still has the terminal, or a group that has died since
// it took it from the holder. A shell takes it back by itself if this process is stopped.
func (t *terminal) isHandedOver() bool {
	if t.holder == nil {
		return false
	}
	group := t.foreground()
	return group == t.holder.pid || group > 0 && errors.Is(syscall.Kill(-group, 0), syscall.ESRCH)
}

// evenInBackground runs f, which the terminal would otherwise refuse to a process in the background.
func (t *terminal) evenInBackground(f func()) {
	signal.Ignore(syscall.SIGTTOU)
	defer signal.Notify(t.denied, syscall.SIGTTOU)
	f()
}

func (t *terminal) setForeground(group int) (err error) {
	t.evenInBackground(func() { err = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, group) })
	return err
}

// handTo puts r's group in the foreground, in place of ours. The caller must continue it.
func (t *terminal) handTo(r *rank) error {
	t.saveModes() // the job may have started in the background
	holdStill(r)
	// An image may have no shell for a watcher. Ctrl-C then reaches only r, whose death ends the job.
	if err := t.watch(r); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	t.holder = r
	return t.setForeground(r.pid)
}

// watch gives a watcher to r, which has none and is held still.
func (t *terminal) watch(r *rank) error {
	w, err := t.startWatcher(r.pid)
	if err == nil {
		t.watchers[r] = w
	}
	return err
}

// dismiss takes the terminal back if r has it, and ends r's watcher. It returns the signal that this had heard, or 0.
func (t *terminal) dismiss(r *rank) syscall.Signal {
	if r != nil && r == t.holder {
		if t.isHandedOver() {
			_ = t.setForeground(syscall.Getpgrp()) // a terminal that refuses has gone
		}
		t.holder = nil
	}
	w := t.watchers[r]
	if w == nil {
		return 0
	}
	delete(t.watchers, r)
	return w.end()
}

func (t *terminal) dismissAll() {
	t.dismiss(t.holder)
	for r := range t.watchers {
		t.dismiss(r)
	}
}

func isTerminal(f *os.File) (is bool) {
	control(f, func(fd int) { is = term.IsTerminal(fd) })
	return is
}

// debuggerScreen returns the job's stdout and stderr if rank 0 is to write to them
// itself, or else nil. Delve refuses to start unless all its streams are terminals.
func debuggerScreen(cfg *Config) (fds []uintptr) {
	if filepath.Base(cfg.Programs[0].Name) == "dlv" && isTerminal(cfg.Stdout) && isTerminal(cfg.Stderr) {
		for _, f := range []*os.File{cfg.Stdout, cfg.Stderr} {
			control(f, func(fd int) { fds = append(fds, uintptr(fd)) })
		}
	}
	return fds
}
