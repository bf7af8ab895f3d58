package launch

import (
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/join"
	"github.com/nempi/nempi/internal/pmi"
)

// A job that must end goes through these steps:
//
//  1. It starts no more ranks.
//  2. The ranks heed what they must know first: which rank has failed, under a Grace,
//     and that it is time to write their profiles.
//  3. They get a signal, unless a rank has failed and there is no Grace.
//  4. When their time is up, they are killed.

const (
	// cleanUpTime is what ranks get to save their work after a signal, unless there is a Grace.
	cleanUpTime = time.Second
	// afterFailureTime is what ranks get after another has failed, likewise. It lets through the
	// usage text that only rank 0 prints, and is too short for a user to notice.
	afterFailureTime = 100 * time.Millisecond
	// heedTime bounds the second step, which a rank in a debugger never ends. Writing a
	// profile takes a fifth of it.
	heedTime = time.Second
	// lookTime is how often we look for what no event announces, such as the end of a process
	// that is not our child. Nobody notices such a delay.
	lookTime = 10 * time.Millisecond
)

// fail records v, and ends the job.
func (j *job) fail(v verdict) {
	j.recallTerminal() // the cause may be a Ctrl-C that only one rank has heard
	j.record(v)
	if j.grace != nil && v.rank != nil {
		j.survive(v)
		return
	}
	j.abandon()
}

// abandon ends the job, and gives the ranks no time unless they have been given some already.
func (j *job) abandon() {
	j.grace.spoil()
	if j.ending {
		return
	}
	j.ending = true
	j.nodes.tell(join.Abandon)
	j.askForFigures()
	j.onceHeeded(func() { j.killAfter(afterFailureTime) })
}

// askForFigures makes the ranks hand in their figures and events, as they may not live to.
func (j *job) askForFigures() {
	if j.cfg.Stats || j.traces() {
		for _, r := range j.running {
			j.server.AskForReport(r.id, 0)
		}
	}
}

// terminate ends a job that has timed out. Under a Grace it does not repeat a request.
func (j *job) terminate() {
	if j.terminated {
		return
	}
	j.terminated = true
	j.nodes.tell(join.Terminate)
	if j.grace == nil || !j.ending {
		j.interrupt(syscall.SIGTERM)
	}
	j.losePatience()
}

// losePatience notes that the user wants an end, even if nobody reads the output or the trace.
func (j *job) losePatience() {
	j.impatient = true
	j.notes.file.losePatience()
}

// interrupt asks the ranks to end, and gives them time to.
func (j *job) interrupt(sig syscall.Signal) {
	j.ending = true
	allowed := cleanUpTime
	if j.grace != nil {
		allowed = j.beginGrace(sig)
	}
	j.onceHeeded(func() {
		j.signalRanks(sig)
		j.signalRanks(syscall.SIGCONT) // a stopped rank could not clean up
		j.cleaningUp = j.cleaningUp || j.deadline == nil
		j.killAfter(allowed)
	})
}

// heeding is the job's state of waiting for its ranks to say that they have acted on its pmi.Notices.
type heeding struct {
	then     []func()
	patience <-chan time.Time // nil unless it waits
}

// onceHeeded warns the ranks that write profiles, and calls f once every notice so far has been heeded.
func (j *job) onceHeeded(f func()) {
	if j.grace == nil && j.profiles == nil || j.over == len(j.ranks) {
		f()
		return
	}
	if j.profiles != nil {
		j.server.Announce(pmi.Notice{Failed: pmi.NoRank})
	}
	j.signalRanks(syscall.SIGCONT) // a stopped rank would heed nothing
	h := &j.heeding
	h.then = append(h.then, f)
	if h.patience == nil {
		h.patience = time.After(heedTime)
	}
	j.checkHeeded()
}

func (j *job) checkHeeded() {
	if j.heeding.patience != nil && j.server.AllHeeded() {
		j.stopAwaitingHeed()
	}
}

func (j *job) stopAwaitingHeed() {
	then := j.heeding.then
	j.heeding = heeding{}
	for _, f := range then {
		f()
	}
}

// killAfter sets the time to kill the ranks, unless that has been done.
func (j *job) killAfter(d time.Duration) {
	if j.deadline == nil && !j.killed {
		j.deadline, j.endBy = time.After(d), time.Now().Add(d)
	}
}

// onDeadline kills the ranks whose time is up.
func (j *job) onDeadline() {
	j.reap()
	if text := j.nameOverdue(); text != "" {
		j.out.say(text)
	}
	j.kill()
}

// awaitUnwrapped returns nil, unless a program whose wrapper has died is using its time to clean up,
// with its output going elsewhere. Then the channel closes when it is time to look again.
func (j *job) awaitUnwrapped() <-chan struct{} {
	if j.grace != nil || !j.cleaningUp || j.killed || !slices.ContainsFunc(j.ranks, (*rank).runsWithoutWrapper) {
		return nil // under a Grace, outlivesWrapper has waited for it
	}
	again := make(chan struct{})
	time.AfterFunc(lookTime, func() { close(again) })
	return again
}

// nameOverdue returns a line that names the ranks whose time to clean up is over, if there are any.
func (j *job) nameOverdue() string {
	var overdue []int
	for _, r := range j.ranks {
		// A group may keep a zombie for ever, so behind a wrapper something must also be open.
		hidden := r.reaped && r.groupLives() && (!r.served || j.out.isOpen(r.id) || r.runsWithoutWrapper())
		if !r.reaped && !r.failed || hidden && r.finishedOff.IsZero() {
			overdue = append(overdue, r.id)
		}
	}
	if !j.cleaningUp || overdue == nil {
		return ""
	}
	when := fmt.Sprintf("the %v to clean up ended", cleanUpTime)
	if j.grace != nil {
		when = fmt.Sprintf("the %v of -grace ended", j.grace.time)
	} else if j.cfg.Standalone {
		when += "; -grace gives more time"
	}
	return fmt.Sprintf("mpirun: killed %v, still running when %s\n", diag.RanksOf(overdue...), when)
}

// kill ends the time that the job has.
func (j *job) kill() {
	j.killRanks()
	j.killed, j.deadline, j.endBy = true, nil, time.Now()
	j.nodes.limitPatience()
}

func (j *job) killRanks() {
	j.reap()
	j.ending = true
	for _, r := range j.ranks {
		r.kill()
		if r.reaped && !r.served {
			r.conn.drain()
		}
	}
}
