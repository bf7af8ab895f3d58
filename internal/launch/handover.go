package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	engine "github.com/nempi/nempi/internal/job"
)

const (
	// launcherTime is what another launcher gets to end its ranks, at each of
	// SIGINT and SIGTERM: their time to clean up, and as much again for the network.
	launcherTime = 2 * cleanUpTime
	// maxListed is the most hosts that go on a command line. A longer list goes in
	// a file, since Hydra splits an argument into at most 1,000 words.
	maxListed = 500
)

// A handover is a job with ranks on other hosts, on its way to the launcher that starts them.
type handover struct {
	cfg      *Config // what the launcher is to start
	launcher launcher
	paths    []string // of each program
	dirs     []string // of each program; absolute
	secret   string   // set if the programs are agents

	cmd    *exec.Cmd
	exited chan struct{} // closed once cmd has been waited for
	err    error         // of that
}

// A launcher is Hydra or srun.
type launcher struct {
	path         string
	args         func(*handover) ([]string, error)
	rankVariable string        // tells each process that it starts which one that is
	version      func() string // Hydra's answer to --version, for which it is run at most once
}

// findLauncher returns srun inside a Slurm allocation, and else Hydra.
func findLauncher() (launcher, *Failure) {
	if path := findSrun(); path != "" {
		return launcher{path: path, args: (*handover).srunArgs, rankVariable: "SLURM_PROCID"}, nil
	}
	if hydra, found := findHydra(); found {
		return hydra, nil
	}
	return launcher{}, failf(StatusNotFound, "ranks on other hosts need Hydra, MPICH's mpiexec (Open MPI's will not do): "+
		"install mpich on every host, as with `apt install mpich`; or run inside a Slurm allocation, with srun in PATH; "+
		"or start mpirun -join on each host")
}

// handOver has another launcher start the job's ranks, or its agents.
func handOver(cfg *Config) *Failure {
	launcher, f := findLauncher()
	if f != nil {
		return f
	}
	h := &handover{cfg: cfg, launcher: launcher, cmd: exec.Command(launcher.path), exited: make(chan struct{})}
	for _, p := range cfg.Programs {
		dir, err := filepath.Abs(p.Dir)
		if err != nil {
			return failf(StatusFailed, "cannot tell the working directory: %v", err)
		}
		h.dirs = append(h.dirs, dir)
	}
	// The ranks' directory is the one place that every host is known to need.
	paths, release, f := locate(cfg.Programs, h.dirs[0], cfg.Stderr)
	defer release()
	if f != nil {
		return f
	}
	h.paths = paths
	runtime.LockOSThread() // the launcher is killed when the thread that forked it ends
	defer runtime.UnlockOSThread()
	if cfg.needsAgents() {
		return h.runWithAgents()
	}
	signals := h.catchSignals()
	if f := h.start(); f != nil {
		return f
	}
	var timeout <-chan time.Time
	if cfg.Timeout > 0 {
		timeout = time.After(cfg.Timeout)
	}
	return h.finish(signals, timeout, nil)
}

func (h *handover) startsAgents() bool { return h.secret != "" }

func (h *handover) name() string { return filepath.Base(h.launcher.path) }

func (h *handover) catchSignals() <-chan os.Signal {
	if !h.cfg.Standalone {
		return nil
	}
	return catchSignals()
}

// attach returns a path at which the launcher can read text. The file has no
// name, so nothing is left however the job ends.
func (h *handover) attach(text string) (string, error) {
	file, err := os.CreateTemp("", "mpirun.")
	if err != nil {
		return "", err
	}
	h.cmd.ExtraFiles = append(h.cmd.ExtraFiles, file)
	_, err = file.WriteAt([]byte(text), 0)
	return "/dev/fd/" + strconv.Itoa(syscall.Stderr+len(h.cmd.ExtraFiles)), errors.Join(err, os.Remove(file.Name()))
}

// addedEnv returns the job's variables that a launcher would not inherit from this process.
func (h *handover) addedEnv() []string {
	inherited := os.Environ()
	return slices.DeleteFunc(mergeEnv(h.cfg.Env), func(entry string) bool { return slices.Contains(inherited, entry) })
}

// start starts the launcher. It stays in our process group, so that it and its ssh can read the terminal.
func (h *handover) start() *Failure {
	defer func() {
		for _, file := range h.cmd.ExtraFiles {
			_ = file.Close()
		}
	}()
	args, err := h.launcher.args(h)
	if err != nil {
		return failf(StatusUsage, "cannot hand the job to %s: %v", h.name(), err)
	}
	h.cmd.Args = append(h.cmd.Args, args...)
	if h.startsAgents() {
		h.cmd.Env = append(h.cmd.Environ(), engine.SecretVariable+"="+h.secret)
	}
	h.cmd.Stdout, h.cmd.Stderr, h.cmd.SysProcAttr = h.cfg.Stdout, h.cfg.Stderr, launcherAttributes()
	if h.cfg.Stdin != nil {
		h.cmd.Stdin = h.cfg.Stdin
	}
	if err := h.cmd.Start(); err != nil {
		return failf(StatusCannotRun, "cannot run %s: %v", h.name(), cause(err))
	}
	go func() {
		h.err = h.cmd.Wait()
		close(h.exited)
	}()
	return nil
}

// finish waits for the launcher, and returns what its end means. From overdue on, it is made to end.
func (h *handover) finish(signals <-chan os.Signal, timeout, overdue <-chan time.Time) *Failure {
	if f := h.watch(signals, timeout, overdue); f != nil {
		return f
	}
	name := h.name()
	switch status := h.cmd.ProcessState.Sys().(syscall.WaitStatus); {
	case status.Signaled() && status.Signal() == syscall.SIGPIPE:
		return &Failure{Status: statusSignalled + int(syscall.SIGPIPE)}
	case status.Signaled():
		return failf(statusSignalled+int(status.Signal()), "%s was killed by %s", name, signalName(status.Signal()))
	case status.ExitStatus() != 0:
		return failf(status.ExitStatus(), "%s %s", name, exitWords(status.ExitStatus()))
	}
	return nil
}

// watch returns when the launcher has exited, with the cause if we ended it.
func (h *handover) watch(signals <-chan os.Signal, timeout, overdue <-chan time.Time) (ended *Failure) {
	next := syscall.SIGTERM
	for {
		select {
		case <-h.exited:
			if h.cmd.ProcessState == nil {
				return failf(StatusFailed, "cannot wait for the launcher: %v", h.err)
			}
			return ended
		case <-timeout:
			ended = cmp.Or(ended, h.cfg.timedOut())
			overdue = time.After(0)
		case <-overdue:
			ended = cmp.Or(ended, failf(StatusFailed, "%s did not end with the job, and some output may be lost", h.name()))
			_ = h.cmd.Process.Signal(next) // it may just have exited
			next, overdue = syscall.SIGKILL, time.After(launcherTime)
		case s := <-signals:
			sig := s.(syscall.Signal)
			h.passOn(sig)
			if ended == nil && slices.Contains(endingSignals(), s) {
				ended, overdue = endedBy(sig), time.After(launcherTime)
			}
		}
	}
}

func (h *handover) passOn(sig syscall.Signal) {
	switch {
	case sig == syscall.SIGALRM || sig == syscall.SIGVTALRM || sig == syscall.SIGXCPU:
		// It would die of one, or take it for a timer of its own.
		fmt.Fprintf(Blocking{h.cfg.Stderr}, "mpirun: warning: %s cannot pass %s on to the ranks; with -grace, mpirun does that itself\n", h.name(), signalName(sig))
	case sig != syscall.SIGPIPE && !fromTerminal(sig):
		_ = h.cmd.Process.Signal(sig) // it may just have exited
	}
	if sig == syscall.SIGTSTP {
		stopSelf()
	}
}

// fromTerminal reports whether sig is likely a key that the launcher has heard
// too. It would take a second SIGINT for an order to kill.
func fromTerminal(sig syscall.Signal) bool {
	if sig != syscall.SIGINT && sig != syscall.SIGQUIT && sig != syscall.SIGTSTP {
		return false
	}
	tty, err := os.Open("/dev/tty")
	if err != nil {
		return false
	}
	defer tty.Close() //nolint:errcheck // nothing was written
	group, err := unix.IoctlGetInt(int(tty.Fd()), unix.TIOCGPGRP)
	return err == nil && group == syscall.Getpgrp()
}
