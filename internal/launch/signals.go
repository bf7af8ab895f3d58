package launch

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/nempi/nempi/internal/join"
)

// echoTime is how soon a signal may come again and count as the same one:
// timeout(1) sends each both to its child and to the child's group.
const echoTime = 10 * time.Millisecond

// passedOn are the signals that go to the ranks and end nothing by themselves. Most are
// how schedulers warn of a limit. SIGURG and SIGPROF belong to Go's runtime, and
// SIGXFSZ may be about a write of our own.
var passedOn = []os.Signal{
	syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM, syscall.SIGVTALRM, syscall.SIGXCPU, syscall.SIGCONT,
}

// endingSignals returns those that end a job.
func endingSignals() []os.Signal {
	ending := []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		ending = append(ending, syscall.SIGHUP)
	}
	return ending
}

func endedBy(sig syscall.Signal) *Failure {
	return failf(statusSignalled+int(sig), "ended by %s", signalName(sig))
}

func catchSignals() chan os.Signal {
	caught := slices.Concat(endingSignals(), passedOn, []os.Signal{syscall.SIGTSTP, syscall.SIGPIPE})
	c := make(chan os.Signal, len(caught))
	signal.Notify(c, caught...)
	return c
}

func (j *job) onSignal(sig syscall.Signal) {
	switch {
	case sig == syscall.SIGPIPE:
		// Caught only so that the write fails, and onBrokenOutput ends the job.
	case sig == j.terminal.relayed:
		j.terminal.relayed = 0
	case slices.Contains(passedOn, os.Signal(sig)):
		j.passOn(sig)
	case sig == syscall.SIGTSTP:
		j.suspend()
	default:
		j.record(verdict{failure: endedBy(sig), basis: request})
		if j.interrupted.IsZero() {
			j.interrupted = time.Now()
			j.askToEnd(sig)
		} else if time.Since(j.interrupted) > echoTime {
			j.hurry()
		}
	}
}

// askToEnd acts on the job's first signal. A scheduler sends one to every node, and that is still one.
func (j *job) askToEnd(sig syscall.Signal) {
	if !j.signalled {
		j.signalled = true
		j.losePatience()
		j.nodes.tell(join.Signal{Number: sig, Ends: true})
		j.interrupt(sig)
	}
}

// hurry acts on a second signal to one node.
func (j *job) hurry() {
	if !j.hurried {
		j.hurried = true
		j.losePatience()
		j.nodes.tell(join.Kill)
		j.kill()
	}
}

// passOn gives a signal that ends nothing to this node's ranks alone, since a scheduler
// that sends it to every node means each rank to get one. A node without ranks stands for all.
func (j *job) passOn(sig syscall.Signal) {
	if len(j.ids) == 0 {
		j.nodes.Send(join.Signal{Number: sig})
		j.nodes.Flush()
	}
	j.signalRanks(sig)
}

func (j *job) onRelayedSignal(s join.Signal) {
	if s.Ends {
		j.record(verdict{failure: endedBy(s.Number), basis: request})
		j.askToEnd(s.Number)
	} else {
		j.signalRanks(s.Number)
	}
}

// suspend stops the ranks and this process. The SIGCONT that wakes it is passed on.
func (j *job) suspend() {
	j.passOn(syscall.SIGTSTP)
	stopSelf()
}

func stopSelf() {
	_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP) // a process may always signal itself
}

func (j *job) signalRanks(sig syscall.Signal) {
	if isTerminalSignal(sig) {
		j.terminal.dismissAll() // or the watchers would take ours for the terminal's
	}
	for _, r := range slices.Concat(j.ranks, j.terminal.apart) {
		if r.heard == sig {
			r.heard = 0
		} else {
			r.signal(sig)
		}
	}
}
