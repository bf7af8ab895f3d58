package launch

import (
	"slices"
	"syscall"
	"time"

	"github.com/nempi/nempi/internal/join"
	"github.com/nempi/nempi/internal/pmi"
)

// namedLater is how many failures after the first cause are reported. One of
// them may be why the work was not saved; a thousand would bury the first.
const namedLater = 4

// A grace is the extra state of a job with a Config.Grace. It is nil for any other, which its methods allow.
type grace struct {
	time time.Duration
	sent []syscall.Signal // those that ask the ranks to end

	// dying are the ranks that have failed, and whose processes may still be there. One
	// is announced only once they are not, as until then it may write into the others' buffers.
	dying     []*rank
	finishOff <-chan time.Time // when to kill them, or to look again

	failing            bool         // some rank or node has failed, and the other nodes have been told
	announced, severed map[int]bool // ranks whose failure the others have been told of; those that some rank has lost
	later              int          // how many failures have followed the first cause
	spoiled            bool         // something has gone wrong that no exit status shows
}

func newGrace(time time.Duration) *grace {
	return &grace{time: time, announced: map[int]bool{}, severed: map[int]bool{}}
}

// begun reports whether a rank's death may now be the effect of our signal.
func (g *grace) begun() bool { return g != nil && len(g.sent) > 0 }

func (g *grace) spoil() {
	if g != nil {
		g.spoiled = true
	}
}

func (g *grace) finishOffDue() <-chan time.Time {
	if g == nil {
		return nil
	}
	return g.finishOff
}

// ours reports whether r's process was ended by a signal that we sent.
func (g *grace) ours(r *rank) bool {
	return r.reaped && r.status.Signaled() && slices.Contains(g.sent, r.status.Signal())
}

// beginGrace comes before the ranks get sig, and returns the time that they have.
func (j *job) beginGrace(sig syscall.Signal) time.Duration {
	j.grace.sent = append(j.grace.sent, sig)
	if len(j.ranks) < len(j.ids) {
		j.breakBarriers()
	}
	j.askForFigures()
	return j.grace.time
}

func (j *job) breakBarriers() {
	if j.server.BreakBarriers() {
		j.nodes.tell(join.BreakBarriers)
	}
}

// survive lets the other ranks go on for a time without the one that v blames.
func (j *job) survive(v verdict) {
	g, r := j.grace, v.rank
	j.ending = true
	if v.basis == report {
		g.spoil() // a wrapper may exit with 0 all the same
	}
	j.explainLater(v)
	if r.failed {
		return
	}
	r.failed = true
	g.dying = append(g.dying, r)
	if g.finishOff == nil {
		g.finishOff = time.After(afterFailureTime)
	}
	j.announceIfGone(r)
}

// explainLater reports a failure after the first cause, unless it is likely just an effect of that.
func (j *job) explainLater(v verdict) {
	g, r := j.grace, v.rank
	switch {
	case r.explained || j.verdict.blames(r) || j.killed || v.basis == hangUp:
		return
	case v.basis == report:
	case !r.reaped || g.ours(r):
		return
	case !r.status.Signaled() && (r.status.ExitStatus() == 0 || len(g.announced) > 0):
		return
	}
	r.explained = true
	g.later++
	if g.later <= namedLater {
		j.out.say("mpirun: while the job was ending, " + v.failure.Message + "\n")
	}
}

func (j *job) announceIfGone(r *rank) {
	if r.failed && r.reaped && !r.groupLives() && slices.Contains(j.grace.dying, r) {
		j.announce(r)
	}
}

// finishOffFailed kills what is left of the failed ranks, such as a wrapper that goes on.
// A killed process first finishes its system call, which may be a direct copy, so
// it is announced when it is gone, or at a later call: its group may keep a zombie for ever.
func (j *job) finishOffFailed() {
	j.reap()
	g := j.grace
	g.finishOff = nil
	for _, r := range slices.Clone(g.dying) {
		switch {
		case r.finishedOff.IsZero():
			r.finishedOff = time.Now()
			r.kill()
			j.announceIfGone(r)
		case r.reaped || time.Since(r.finishedOff) > heedTime:
			j.announce(r)
		}
	}
	if len(g.dying) > 0 {
		g.finishOff = time.After(afterFailureTime)
	}
}

// announce acts on the failure of r, whose processes are gone.
func (j *job) announce(r *rank) {
	j.grace.dying = slices.DeleteFunc(j.grace.dying, func(other *rank) bool { return other == r })
	if len(j.grace.dying) == 0 {
		j.grace.finishOff = nil
	}
	if j.server.Stage(r.id) == pmi.Finalized { // nobody needs it any more
		j.announceFailed(nil)
	} else {
		j.announceFailed([]int{r.id})
	}
}

// announceFailed tells the survivors which ranks they have lost, and asks them to end if nothing has yet.
func (j *job) announceFailed(ranks []int) {
	g := j.grace
	ranks = slices.DeleteFunc(slices.Clone(ranks), func(id int) bool { return g.announced[id] })
	if g.failing && len(ranks) == 0 {
		return
	}
	g.failing, j.ending = true, true
	j.nodes.tell(join.Failed{Ranks: ranks})
	for _, id := range ranks {
		g.announced[id] = true
		j.breakBarriers()
		j.server.Announce(pmi.Notice{Failed: id})
	}
	if !g.begun() && j.deadline == nil && !j.killed {
		j.interrupt(syscall.SIGTERM)
	}
}

// onSevered fails a rank that another has lost, though we have seen nothing: its wrapper may live on.
func (j *job) onSevered(s join.Severed) {
	g, n := j.grace, j.nodes
	if g == nil || s.Peer < 0 || s.Peer >= j.size || g.severed[s.Peer] || g.announced[s.Peer] {
		return
	}
	g.severed[s.Peer] = true
	switch r := j.started(s.Peer); {
	case r != nil && !r.failed && (n == nil || !n.saidOver):
		j.fail(blame(r, hangUp, StatusFailed, "is gone: rank %d %s", s.Rank, s.Reason))
	case r != nil:
	case !n.leads() && n.lost: // its node cannot be asked
		j.announceFailed([]int{s.Peer})
	default:
		n.tell(s)
	}
}

// outlivesWrapper reports whether r's program may still be saving its work, though
// our signal has ended the wrapper that we started. If so its socket is served on.
func (j *job) outlivesWrapper(r *rank) bool {
	return j.grace != nil && !j.killed && j.grace.ours(r) && j.server.Stage(r.id) == pmi.Initialized && r.groupLives()
}

// stoppedCleanly reports whether a signal has ended the job, and every rank has exited with 0.
func (j *job) stoppedCleanly() bool {
	n := j.nodes
	return j.verdict.basis == request && j.exitedCleanly() && n.leads() && (n == nil || !n.unclean)
}

// exitedCleanly reports whether there is a Grace, and every rank here has exited with 0.
func (j *job) exitedCleanly() bool {
	return j.grace != nil && !j.grace.spoiled && len(j.ranks) == len(j.ids) &&
		!slices.ContainsFunc(j.ranks, func(r *rank) bool { return r.status.ExitStatus() != 0 })
}
