package launch

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

// echoTime is how soon a signal may come again and count as the same one:
// timeout(1) sends each both to its child and to the child's group.
const echoTime = 10 * time.Millisecond

func catchSignals() chan os.Signal {
	caught := []os.Signal{
		syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT,
		syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGTSTP, syscall.SIGCONT, syscall.SIGPIPE,
	}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		caught = append(caught, syscall.SIGHUP)
	}
	c := make(chan os.Signal, len(caught))
	signal.Notify(c, caught...)
	return c
}

func (j *job) onSignal(sig syscall.Signal) {
	switch sig {
	case syscall.SIGPIPE:
		// Caught only so that the write fails, and onBrokenOutput ends the job.
	case syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGCONT:
		j.signalRanks(sig)
	case syscall.SIGTSTP:
		j.signalRanks(sig)
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // a process may always signal itself
	default:
		j.record(verdict{failure: failf(statusSignalled+int(sig), "ended by %s", signalName(sig)), basis: request})
		if j.interrupted.IsZero() {
			j.interrupted, j.impatient = time.Now(), true
			j.interrupt(sig)
		} else if time.Since(j.interrupted) > echoTime {
			j.kill()
		}
	}
}

func (j *job) signalRanks(sig syscall.Signal) {
	for _, r := range j.ranks {
		r.signal(sig)
	}
}
