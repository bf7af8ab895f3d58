package launch

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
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
	cfg    *Config
	places []int    // of each rank in cfg.Hosts
	paths  []string // of each program
	dirs   []string // of each program; absolute
	cmd    *exec.Cmd
}

// checkHandover refuses what only our own PMI server and pipes can do.
func (c *Config) checkHandover() *Failure {
	for _, option := range []struct {
		used         bool
		flag, advice string
	}{
		{c.Stats, "-stats", "each rank can read its own with Comm.Stats"},
		{c.Trace != "", "-trace", "run the job on one host"},
		{c.Check, "-check", "run the job on one host"},
		{c.Grace != nil, "-grace", "Hydra and srun end a job at its first failure, and time its end themselves: leave the flag out, or run the job on one host"},
		{c.ProfileDir != "", "-cpuprofile", "call pprof.StartCPUProfile in each rank"},
		{c.OutputDir != "", "-output-dir", "use -l, and redirect the output"},
	} {
		if option.used {
			return failf(StatusUsage, "%s does not work with ranks on other hosts; %s", option.flag, option.advice)
		}
	}
	return nil
}

// handOver runs the job under srun inside a Slurm allocation, and else under Hydra.
func handOver(cfg *Config, places []int) *Failure {
	h := &handover{cfg: cfg, places: places}
	launcher, describe := findSrun(), h.srunArgs
	if launcher == "" {
		launcher, describe = findHydra(), h.hydraArgs
	}
	if launcher == "" {
		return failf(StatusNotFound, "ranks on other hosts need Hydra, MPICH's mpiexec (Open MPI's will not do): "+
			"install mpich on every host, as with `apt install mpich`; or run inside a Slurm allocation, with srun in PATH")
	}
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
	h.paths, h.cmd = paths, exec.Command(launcher)
	defer func() {
		for _, file := range h.cmd.ExtraFiles {
			_ = file.Close()
		}
	}()
	args, err := describe()
	if err != nil {
		return failf(StatusUsage, "cannot hand the job to %s: %v", filepath.Base(launcher), err)
	}
	h.cmd.Args = append(h.cmd.Args, args...)
	return h.run()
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

// run starts the launcher, and waits for it. It stays in our process group, so
// that it and its ssh can read the terminal.
func (h *handover) run() *Failure {
	runtime.LockOSThread() // the launcher is killed when the thread that forked it ends
	defer runtime.UnlockOSThread()
	name := filepath.Base(h.cmd.Path)
	h.cmd.Stdout, h.cmd.Stderr, h.cmd.SysProcAttr = h.cfg.Stdout, h.cfg.Stderr, launcherAttributes()
	if h.cfg.Stdin != nil {
		h.cmd.Stdin = h.cfg.Stdin
	}
	var signals chan os.Signal
	if h.cfg.Standalone {
		signals = catchSignals()
	}
	if err := h.cmd.Start(); err != nil {
		return failf(StatusCannotRun, "cannot run %s: %v", name, cause(err))
	}
	if f := h.watch(signals); f != nil {
		return f
	}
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
func (h *handover) watch(signals <-chan os.Signal) (ended *Failure) {
	exited := make(chan error, 1)
	go func() { exited <- h.cmd.Wait() }()
	send := func(sig syscall.Signal) { _ = h.cmd.Process.Signal(sig) } // it may just have exited
	var timeout, overdue <-chan time.Time
	if h.cfg.Timeout > 0 {
		timeout = time.After(h.cfg.Timeout)
	}
	next := syscall.SIGTERM
	for {
		select {
		case err := <-exited:
			if h.cmd.ProcessState == nil {
				return failf(StatusFailed, "cannot wait for the launcher: %v", err)
			}
			return ended
		case <-timeout:
			ended = cmp.Or(ended, failf(StatusTimeout, "timed out after %v", h.cfg.Timeout))
			overdue = time.After(0)
		case <-overdue:
			send(next)
			next, overdue = syscall.SIGKILL, time.After(launcherTime)
		case s := <-signals:
			sig := s.(syscall.Signal)
			if sig != syscall.SIGPIPE && !fromTerminal(sig) {
				send(sig)
			}
			switch sig {
			case syscall.SIGTSTP:
				_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // a process may always signal itself
			case syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT, syscall.SIGHUP:
				if ended == nil {
					ended, overdue = failf(statusSignalled+int(sig), "ended by %s", signalName(sig)), time.After(launcherTime)
				}
			}
		}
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
