//go:build !portable

package launch

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// processAttr gives a rank a process group. With a session for each rank, the
// scheduler's autogroups would keep one rank from yielding to another.
func processAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// hidesTerminalStops reports whether a process blocks, ignores or catches SIGTTIN
// or SIGTTOU, so that it would run on when the terminal stops its group. One that is
// being debugged does not count: its debugger would take our stop for the program's.
func hidesTerminalStops(pid int) bool {
	const stops = 1<<(syscall.SIGTTIN-1) | 1<<(syscall.SIGTTOU-1)
	status, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status") // it may just have exited
	if !strings.Contains(string(status), "\nTracerPid:\t0\n") {
		return false
	}
	for line := range strings.Lines(string(status)) {
		if key, value, _ := strings.Cut(line, ":"); key == "SigBlk" || key == "SigIgn" || key == "SigCgt" {
			if mask, err := strconv.ParseUint(strings.TrimSpace(value), 16, 64); err == nil && mask&stops != 0 {
				return true
			}
		}
	}
	return false
}

// Fields of processStat.
const statState, statGroup, statFlags, statExitCode = 0, 2, 6, 49

// childrenOf returns the processes that a thread has started, given its directory in /proc.
func childrenOf(thread string) (pids []int) {
	children, _ := os.ReadFile(thread + "/children") // it may just have exited
	for word := range strings.FieldsSeq(string(children)) {
		pid, _ := strconv.Atoi(word)
		pids = append(pids, pid)
	}
	return pids
}

// continueBeforeExec continues each of our children that has stopped between its fork and its exec.
func continueBeforeExec(int) {
	const forkNoExec = 0x40                          // the kernel's PF_FORKNOEXEC
	threads, _ := filepath.Glob("/proc/self/task/*") // the pattern is well formed
	for _, thread := range threads {
		for _, child := range childrenOf(thread) {
			stat := processStat(child)
			if len(stat) <= statFlags || stat[statState] != "T" {
				continue
			}
			if flags, _ := strconv.Atoi(stat[statFlags]); flags&forkNoExec != 0 {
				_ = syscall.Kill(child, syscall.SIGCONT) // it is our child, and not yet reaped
			}
		}
	}
}

// stoppedApart returns a process group other than own, in which the terminal has stopped a
// descendant of pid, and the signal; or 0. A stop that its parent has seen, as a shell with job control does, is not shown.
func stoppedApart(pid, own int) (group int, sig syscall.Signal) {
	for _, child := range childrenOf(fmt.Sprintf("/proc/%d/task/%[1]d", pid)) {
		if stat := processStat(child); len(stat) > statExitCode && stat[statState] == "T" {
			group, _ := strconv.Atoi(stat[statGroup])
			code, _ := strconv.Atoi(stat[statExitCode])
			if group != own && isTerminalStop(syscall.Signal(code)) {
				return group, syscall.Signal(code)
			}
		}
		if group, sig := stoppedApart(child, own); group != 0 {
			return group, sig
		}
	}
	return 0, 0
}

// A tether has the kernel kill the ranks' process groups when this process
// dies. The parent-death signal alone would miss the children of a wrapper.
//
// It is a pipe that is never written, whose writing end only we hold. Each rank
// inherits a reading end of its own, set up so that the hang-up sends SIGKILL,
// in place of SIGIO, to the rank's group.
type tether struct {
	ends    [2]int
	path    string // opening it gives a new reading end
	readers []int  // our copies, through which to disarm them
}

func newTether() (*tether, error) {
	ends, err := pipe()
	return &tether{ends: ends, path: "/proc/self/fd/" + strconv.Itoa(ends[0])}, err
}

// forkExec starts a process that leads a group, and ties the group. Where the
// system refuses that, as with no /proc, the parent-death signal has to do. So
// it does until forkExec returns: if we die just then, a wrapper's child may live on.
func (t *tether) forkExec(path string, argv []string, attr *syscall.ProcAttr) (int, error) {
	fd, err := syscall.Open(t.path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return syscall.ForkExec(path, argv, attr)
	}
	t.readers = append(t.readers, fd)
	attr.Files = append(attr.Files, uintptr(fd))
	pid, err := syscall.ForkExec(path, argv, attr)
	if err == nil {
		tie(fd, pid)
	}
	return pid, err
}

// tie makes the hang-up of fd kill the group that pid leads.
func tie(fd, pid int) {
	for _, step := range [][2]int{{unix.F_SETOWN, -pid}, {unix.F_SETSIG, int(unix.SIGKILL)}, {unix.F_SETFL, unix.O_ASYNC}} {
		if _, err := unix.FcntlInt(uintptr(fd), step[0], step[1]); err != nil {
			break
		}
	}
}

// release unties the groups, and kills nothing.
func (t *tether) release() {
	for _, fd := range t.readers {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETFL, 0) // cannot fail on an open pipe
	}
	closeAll(t.readers...)
	closeAll(t.ends[:]...)
}

// launcherAttributes ties another launcher's life to ours.
func launcherAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
