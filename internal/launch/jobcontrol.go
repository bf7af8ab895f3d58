package launch

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/nempi/nempi/internal/pmi"
)

// Each rank has a process group of its own, so to the terminal it is in the background,
// and the kernel stops it when it reads the terminal or sets its modes. Then:
//
//   - If the job is in the foreground, we hand the terminal to that rank's group and continue it.
//     Ctrl-C and Ctrl-Z now go to that group alone, where a watcher hears them for us.
//   - If the job is in the background, all of it stops. Once continued, the rank tries again.
//   - If the job can never come to the foreground, it fails.
//
// A job whose ranks leave the terminal alone keeps it, and starts no watcher on Linux.

const (
	// checkTime is how often we look for ranks whose stops we would not see. It is
	// short for someone who awaits a prompt, and long beside the start of a job.
	checkTime = 200 * time.Millisecond
	// checkTimePerRank is added for each rank, which keeps the looking to about a hundredth of a core.
	checkTimePerRank = 2 * time.Millisecond
)

// isTerminalSignal reports whether a terminal sends sig to its foreground group, for a key or a hang-up.
func isTerminalSignal(sig syscall.Signal) bool {
	return sig == syscall.SIGINT || sig == syscall.SIGQUIT || sig == syscall.SIGTSTP || sig == syscall.SIGHUP
}

func isTerminalStop(sig syscall.Signal) bool { return sig == syscall.SIGTTIN || sig == syscall.SIGTTOU }

// followTerminal acts on what has happened to our children. It comes before the exited ranks are judged.
func (j *job) followTerminal(exited []*rank) {
	j.dismissWatchersOf(exited)
	for r, w := range j.terminal.watchers {
		if w.hasHeard() {
			j.dismissWatcher(r)
		}
	}
	for _, r := range j.running {
		sig := r.stoppedBy
		r.stoppedBy = 0
		if isTerminalStop(sig) {
			j.onTerminalStop(r, sig)
		}
	}
}

// dismissWatchersOf ends the watchers of ranks and of their groups apart. A rank may exit
// of a Ctrl-C before its watcher has run, and only ending that one waits for what it heard.
func (j *job) dismissWatchersOf(ranks []*rank) {
	for _, r := range ranks {
		j.dismissWatcher(r)
		for _, group := range j.terminal.apart {
			if group.id == r.id {
				j.dismissWatcher(group)
			}
		}
	}
}

// recallTerminal takes the terminal back from the rank that has it, if one does.
func (j *job) recallTerminal() { j.dismissWatcher(j.terminal.holder) }

// dismissWatcher ends r's watcher, if it has one, and acts on what that has heard.
func (j *job) dismissWatcher(r *rank) {
	held := r == j.terminal.holder
	switch sig := j.terminal.dismiss(r); {
	case isTerminalStop(sig):
		r.stoppedBy = cmp.Or(r.stoppedBy, sig)
		trySend[os.Signal](j.children, syscall.SIGCHLD) // in case followTerminal is not the caller
	case held && isTerminalSignal(sig):
		// It was meant for our group, which may also hold a pipeline or the script that runs us.
		_ = syscall.Kill(0, sig) // a process may always signal itself
		if sig != syscall.SIGTSTP {
			r.heard = sig
			j.onSignal(sig) // now, as r may have died of it
			j.terminal.relayed = sig
		}
	}
}

// onTerminalStop answers a rank that was stopped for using the terminal.
func (j *job) onTerminalStop(r *rank, sig syscall.Signal) {
	t := &j.terminal
	refuse := func(why string) {
		j.fail(blame(j.started(r.id), certain, StatusFailed, "was stopped by %s for using the terminal, %s", signalName(sig), why))
	}
	if !j.cfg.Standalone {
		refuse("which only mpirun can share with ranks")
		return
	}
	if !t.exists {
		j.out.say(fmt.Sprintf("mpirun: rank %d was stopped by %s; SIGCONT continues it\n", r.id, signalName(sig)))
		return
	}
	j.recallTerminal()
	t.dismiss(r) // its watcher has been stopped too
	switch {
	case t.isOurs():
		if err := t.handTo(r); err != nil {
			refuse("which cannot be handed to it: " + err.Error())
			return
		}
		r.signal(syscall.SIGCONT)
	case j.ending: // it is killed when its time is up
	case t.stopping: // another rank was first
	case !t.canBeResumed():
		refuse("and the job cannot come to the foreground; give it its input from a file")
	default:
		t.evenInBackground(func() {
			_, _ = syscall.Write(t.fd, fmt.Appendf(nil, "mpirun: rank %d needs the terminal, so the job stops until it is in the foreground\n", r.id))
		})
		t.stopping = true
		_ = syscall.Kill(0, sig) // as the kernel would, were the rank in our group; onTerminalDenied follows
	}
}

// onTerminalDenied answers a SIGTTIN or SIGTTOU to our own group, which may hold a pager.
func (j *job) onTerminalDenied() {
	t := &j.terminal
	t.stopping = false
	switch {
	case t.isHandedOver():
		j.recallTerminal()
		_ = syscall.Kill(0, syscall.SIGCONT) // a process may always signal itself
	case t.isOurs(): // it was sent before the job came to the foreground
		j.signalRanks(syscall.SIGCONT)
	case j.ending:
		signal.Ignore(syscall.SIGTTOU) // so that the last output gets through
	default:
		j.suspend()
	}
}

// checkTerminal looks for what no signal tells us.
func (j *job) checkTerminal() {
	t := &j.terminal
	t.check = time.After(checkTime + time.Duration(len(j.running))*checkTimePerRank)
	j.watchHiddenStops()
	j.answerGroupsApart()
	// Ranks must hand in their profiles and figures before Ctrl-C reaches them, so it
	// has to come to us. The holder keeps a read that it has begun, and may ask again.
	reports := j.profiles != nil || j.cfg.Stats || j.traces()
	if reports && t.holder != nil && j.server.Stage(t.holder.id) == pmi.Initialized {
		j.recallTerminal()
	}
}

// answerGroupsApart finds programs that the terminal has stopped in a group of their own,
// as one behind a script's timeout(1) has. Each such group is treated as its rank's would be.
func (j *job) answerGroupsApart() {
	t := &j.terminal
	t.apart = slices.DeleteFunc(t.apart, func(group *rank) bool { return !group.groupLives() })
	for _, r := range slices.Clone(j.running) {
		pid, sig := stoppedApart(r.pid, r.pid)
		if pid == 0 || j.ending {
			continue
		}
		i := slices.IndexFunc(t.apart, func(group *rank) bool { return group.pid == pid })
		if i < 0 {
			i, t.apart = len(t.apart), append(t.apart, &rank{id: r.id, pid: pid, reaped: true}) // it is not our child
		}
		j.onTerminalStop(t.apart[i], sig)
	}
}

// watchHiddenStops gives a watcher to each rank that would run on while the terminal
// stops the program behind it, as timeout(1) does.
func (j *job) watchHiddenStops() {
	t := &j.terminal
	var hiding []*rank
	for _, r := range j.running {
		if t.watchers[r] == nil && !j.ending && !r.paused && hidesTerminalStops(r.pid) {
			hiding = append(hiding, r)
		}
	}
	if hiding == nil {
		return
	}
	holdStill(hiding...)
	for _, r := range hiding {
		if errors.Is(t.watch(r), fs.ErrNotExist) {
			t.check = nil // there is no shell, so no later try would do better
		}
		r.signal(syscall.SIGCONT) // a program that was stopped before now tries again
	}
}
