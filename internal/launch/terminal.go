package launch

import (
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// savedInput is what rank 0 can change about the standard input that it shares
// with our caller.
type savedInput struct {
	file  *os.File
	flags int
	modes *unix.Termios // nil unless they are ours to restore
}

func saveInput(stdin, stdout *os.File) savedInput {
	s := savedInput{file: stdin}
	control(stdin, func(fd int) {
		s.flags, _ = unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
		// If the output is piped, it may be a pager that changes the modes.
		if inForeground(fd) && isTerminal(stdout) {
			s.modes, _ = unix.IoctlGetTermios(fd, getTermios)
		}
	})
	return s
}

// restore puts back the input's flags, and after a job that was cut short, in
// which rank 0 had no chance to, the terminal's modes. An input that refuses has gone.
func (s savedInput) restore(cutShort bool) {
	control(s.file, func(fd int) {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, s.flags)
		if cutShort && s.modes != nil && inForeground(fd) {
			_ = unix.IoctlSetTermios(fd, setTermios, s.modes)
		}
	})
}

func isTerminal(f *os.File) (is bool) {
	control(f, func(fd int) {
		_, err := unix.IoctlGetTermios(fd, getTermios)
		is = err == nil
	})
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

// controlsUs reports whether fd is this process's controlling terminal.
func controlsUs(fd int) bool {
	_, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	return err == nil
}

func inForeground(fd int) bool {
	group, err := unix.IoctlGetInt(fd, unix.TIOCGPGRP)
	return err == nil && group == unix.Getpgrp()
}
