package launch

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/nempi/nempi/internal/pmi"
)

// lateOutputTime is how long output is awaited from what the ranks leave
// running, such as a tee that is just finishing.
const lateOutputTime = 100 * time.Millisecond

// A job is the state of one Run. Only Run's goroutine touches it.
type job struct {
	cfg *Config
	share
	nodes     *nodes // nil on a lone host
	spawner   *spawner
	server    *pmi.Server
	out       *output
	notes     *notes
	reporting reporting
	profiles  *profiles // nil without a ProfileDir
	grace     *grace    // nil without a Grace
	heeding   heeding
	terminal  terminal

	ranks   []*rank // those started so far
	running []*rank // those not yet reaped
	over    int     // how many are both reaped and served

	children chan os.Signal // SIGCHLD
	signals  chan os.Signal // nil unless cfg.Standalone
	served   chan served
	barrier  chan struct{} // some rank has started to wait in a barrier, or on one of several nodes the last has
	timeout  <-chan time.Time
	deadline <-chan time.Time // when to kill; nil until the ranks' last moments have begun
	endBy    time.Time        // the same, as a time

	verdict     verdict
	ending      bool      // start no more ranks
	cleaningUp  bool      // the deadline ends the time that the ranks were given with a signal
	killed      bool      // a death by SIGKILL is now our own doing
	impatient   bool      // see losePatience
	signalled   bool      // some node has had a signal that ends the job
	terminated  bool      // the job has timed out, and the ranks have been asked to end
	hurried     bool      // some node has had a second signal
	interrupted time.Time // of the first signal to this process that ended the job
}

// served is the result of the PMI server's conversation with a rank.
type served struct {
	rank *rank
	err  error
}

// trySend sends v unless c is full.
func trySend[T any](c chan<- T, v T) {
	select {
	case c <- v:
	default:
	}
}

func (j *job) run() *Failure {
	if !j.cfg.Standalone {
		defer signal.Stop(j.children)
	}
	if j.nodes != nil {
		go j.nodes.listen(j.notes)
	}
	signal.Notify(j.children, syscall.SIGCHLD)
	if j.cfg.Timeout > 0 {
		j.timeout = time.After(j.cfg.Timeout)
	}
	restoreInput := saveFlags(j.cfg.Stdin)
	j.terminal.open(j.cfg)

	j.watchRanks()
	if j.reporting.timedOut && !j.ending { // the ranks ended before they could report
		j.terminate()
	}
	j.stopAwaitingHeed()
	j.profiles.removeEmpty(j.ids, j.out)
	j.finishOutput()
	for _, r := range j.ranks {
		r.close()
	}
	j.terminal.close(j.ending)
	restoreInput()
	j.awaitNodes()
	if j.stoppedCleanly() {
		return nil
	}
	return j.result()
}

// watchRanks starts the ranks, and returns when all that started are over, on every node.
// Starting takes turns with listening, so that a large job can end early.
func (j *job) watchRanks() {
	always := make(chan struct{})
	close(always)
	for {
		start := always
		if j.ending || len(j.ranks) == len(j.ids) {
			j.terminal.endForks()
			if j.over == len(j.ranks) && j.nodes.allOver() {
				return
			}
			start = nil
		}
		select {
		case <-start:
			j.startRank()
		case <-j.children:
			j.reap()
		case s := <-j.served:
			j.onServed(s.rank, s.err)
			j.checkHeeded()
		case <-j.notes.heeded:
			j.checkHeeded()
		case <-j.heeding.patience:
			j.stopAwaitingHeed()
		case s := <-j.notes.severed:
			j.onSevered(s)
		case <-j.grace.finishOffDue():
			j.finishOffFailed()
		case <-j.barrier:
			j.onBarrier()
		case m := <-j.nodes.news():
			j.onNews(m.from, m.message)
		case <-j.nodes.overdue():
			j.giveUpOnNodes()
		case <-j.notes.overdue:
			j.askForReports()
		case <-j.notes.suspect:
			j.onSuspect()
		case reports := <-j.reporting.results:
			j.onWaitReports(reports)
		case err := <-j.out.broken:
			j.onBrokenOutput(err)
		case sig := <-j.signals:
			j.onSignal(sig.(syscall.Signal))
		case <-j.terminal.denied:
			j.onTerminalDenied()
		case <-j.terminal.check:
			j.checkTerminal()
		case <-j.timeout:
			j.onTimeout()
		case <-j.deadline:
			j.onDeadline()
		}
	}
}

// finishOutput returns when the ranks' output has been passed on. What a
// wrapper started may still be cleaning up, so its open pipes hold off the kill.
func (j *job) finishOutput() {
	done := j.out.finished(j.notes.summary())
	lateOutput := time.After(lateOutputTime)
	var giveUp <-chan time.Time
	for {
		if j.killed && j.impatient && giveUp == nil {
			giveUp = time.After(lateOutputTime)
		}
		select {
		case <-done:
			done = j.awaitUnwrapped()
			if done != nil {
				continue
			}
			select {
			case err := <-j.out.broken:
				j.onBrokenOutput(err)
			default:
			}
			if j.verdict.failure != nil {
				j.killRanks()
			}
			return
		case <-lateOutput:
			if j.deadline == nil || j.grace != nil && !slices.ContainsFunc(j.ranks, (*rank).groupLives) {
				j.out.drain()
			}
		case sig := <-j.signals:
			j.onSignal(sig.(syscall.Signal))
		case <-j.terminal.denied:
			j.onTerminalDenied()
		case m := <-j.nodes.news():
			j.onNews(m.from, m.message)
		case <-j.timeout:
			j.onTimeout()
		case <-j.deadline:
			done = j.out.sayLate(j.nameOverdue(), done)
			j.kill()
			j.out.drain()
		case <-giveUp:
			j.grace.spoil()
			return
		}
	}
}

func (j *job) startRank() {
	var r *rank
	var f *Failure
	j.terminal.guardFork(0, func() { r, f = j.spawner.start(len(j.ranks)) })
	if f != nil {
		j.fail(verdict{failure: f})
		return
	}
	j.ranks = append(j.ranks, r)
	j.running = append(j.running, r)
	j.out.attach(r.stdout, r.stderr)
	go func() { j.served <- served{r, j.server.Serve(r.id, r.conn)} }()
}

// started returns the rank of that number, if it has been started here.
func (j *job) started(id int) *rank {
	if i, here := j.index(id); here && i < len(j.ranks) {
		return j.ranks[i]
	}
	return nil
}

func (j *job) onBarrier() {
	if j.nodes != nil {
		j.shareBarrier()
	} else {
		j.checkAllAwaited()
	}
}

// reap collects the ranks that have exited. It asks for each by its pid, since
// this process may have other children.
func (j *job) reap() {
	var exited []*rank
	j.running = slices.DeleteFunc(j.running, func(r *rank) bool {
		if r.reap() {
			exited = append(exited, r)
		}
		return r.reaped
	})
	j.followTerminal(exited)
	for _, r := range exited {
		if !j.outlivesWrapper(r) {
			r.conn.drain() // it is judged only once its last request has been read
		}
		j.checkOver(r)
	}
}

func (j *job) checkOver(r *rank) {
	if r.reaped && r.served {
		j.over++
		j.judge(r)
		j.announceIfGone(r)
	}
}
