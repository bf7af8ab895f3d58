package ch3

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/progress"
)

const (
	// A wait is first seen up to a period late, so a report comes within a
	// quarter of NEMPI_STALL after it is due.
	looksPerStall = 8
	// minLookPeriod keeps a waiting rank under 2% of a core.
	minLookPeriod = 20 * time.Millisecond
	// suspectAfter is when -check starts to look for a deadlock, and how often.
	suspectAfter = 500 * time.Millisecond

	// These bound a report.
	maxWaits, maxOps, maxPending, maxNearMisses = 64, 64, 3, 3

	// surveyPolls takes in what has arrived, and ends though messages keep coming.
	reportPolls = 64
)

// cancellable is the Subject of a waiter that a context can end. That of one
// with a Condition is its Channel. Requests and probers know their own waiters.
type cancellable struct{}

// watchWaits starts to look for waits that last too long.
func (e *Engine) watchWaits(stalled func(overdue bool)) {
	stall, check := e.place.Settings.Stall, e.place.Settings.Check
	period := max(stall/looksPerStall, minLookPeriod)
	if check && (stall == 0 || period > suspectAfter) {
		period = suspectAfter
	} else if stall == 0 {
		return
	}
	var suspected time.Duration
	e.loop.Watch(period, func() {
		overdue, suspect := false, false
		e.loop.Lock()
		now := hw.Now()
		for _, w := range e.loop.Blocked() {
			r := w.Record
			suspect = suspect || check && now-max(r.Since, suspected) >= suspectAfter
			if stall > 0 && now-r.Since >= stall && !r.Reported {
				r.Reported, overdue = true, true
			}
		}
		if suspect {
			suspected = now
		}
		e.loop.Unlock()
		if overdue || suspect {
			stalled(overdue)
		}
	})
}

// Survey says what the rank is waiting for.
func (e *Engine) WaitReport() diag.Report {
	// The goroutines come first: one that sends and then ends shows in one or the other.
	report := diag.Report{Rank: e.place.Rank, Busy: diag.OthersMayAct()}
	e.loop.Lock()
	defer e.leave()
	e.loop.AskStacks()
	for i := 0; i < reportPolls && e.loop.Poll(); i++ {
	}
	report.Moves = uint64(e.received) + e.posted.sequence + e.unexpected.sequence
	for _, p := range e.peers {
		if p != nil {
			report.Moves += uint64(p.total().Messages)
		}
	}

	kept := e.unexpected.all()
	awaited := map[*progress.Waiter][]*request{}
	for _, r := range e.incomplete(kept) {
		for _, w := range r.waiters {
			awaited[w] = append(awaited[w], r)
		}
		if len(r.waiters) > 0 || r.op.Call == "" {
			continue
		}
		if len(report.Pending) < maxPending {
			report.Pending = append(report.Pending, r.describe(kept))
		} else {
			report.MorePending++
		}
	}
	blocked := e.loop.Blocked()
	slices.SortFunc(blocked, func(a, b *progress.Waiter) int { return cmp.Compare(a.Record.ID, b.Record.ID) })
	for _, w := range blocked {
		if w.Record.Stack == nil || len(report.Waits) == maxWaits {
			report.Busy = true
		} else {
			report.Waits = append(report.Waits, e.describeWait(w, awaited[w], kept))
		}
	}
	return report
}

// incomplete returns the sends and receives that are not complete.
func (e *Engine) incomplete(kept []*message) []*request {
	all := e.posted.index.all()
	slices.SortFunc(all, func(a, b *request) int { return cmp.Compare(a.sequence, b.sequence) })
	for _, r := range e.transfers.byID {
		if r != nil {
			all = append(all, r)
		}
	}
	for _, p := range e.busy {
		for r := p.backlog.first(); r != nil; r = p.backlog.after(&r.node) {
			all = append(all, r)
		}
	}
	for m := range e.claimed {
		if m.own != nil {
			all = append(all, m.own)
		}
	}
	for _, m := range kept {
		if m.own != nil {
			all = append(all, m.own)
		}
	}
	return all
}

func (e *Engine) describeWait(w *progress.Waiter, requests []*request, kept []*message) diag.Wait {
	wait := diag.Wait{ID: w.Record.ID, Site: w.Record.Stack.Site(), Overdue: w.Record.Reported, MayEnd: len(requests) > maxOps}
	for _, r := range requests[:min(len(requests), maxOps)] {
		wait.Ops = append(wait.Ops, r.describe(kept))
	}
	if i := e.proberOf(w); i >= 0 {
		p := &e.probers[i]
		wait.Ops = append(wait.Ops, p.channel.describe(&Op{Call: p.call, Rank: p.rank, Tag: p.tag, Mode: Receive}, kept))
	}
	switch subject := w.Subject.(type) {
	case cancellable:
		wait.MayEnd = true
	case *Channel:
		wait.Ops = append(wait.Ops, diag.Op{Kind: diag.Shared, Context: subject.context, Peers: subject.peers(AnySource)})
	}
	return wait
}

func (r *request) describe(kept []*message) diag.Op {
	if r.stage != stagePosted {
		kept = nil
	}
	op := r.channel.describe(&r.op, kept)
	switch r.stage {
	case stageMatched, stageFilling, stagePulling, stageOutbound, stagePushing:
		op.Moving = true
	case stageOffered:
		op.Moving = r.way != wayEager
	}
	op.Forced = r.audit != nil && r.audit.forced
	return op
}

func (c *Channel) describe(op *Op, kept []*message) diag.Op {
	d := diag.Op{Kind: diag.Send, Call: op.Call, Context: c.context, Peers: c.peers(op.Rank), Tag: op.Tag, Bytes: op.Buf.Size()}
	switch {
	case op.Call == "":
		d.Kind = diag.Collective
	case op.Mode&Receive != 0:
		d.Kind, d.NearMisses = diag.Receive, c.nearMisses(op, kept)
	}
	return d
}

// peers returns the ranks of the job that a rank of the channel, or AnySource, stands for.
func (c *Channel) peers(rank int) diag.Ranks {
	if rank < 0 {
		return diag.RanksOf(slices.Sorted(slices.Values(c.members))...)
	}
	return diag.RanksOf(c.members[rank])
}

// nearMisses describes the messages that differ from what op receives in one respect.
func (c *Channel) nearMisses(op *Op, kept []*message) (misses []string) {
	for _, m := range kept {
		from := m.offer.from
		source, tag := op.Rank == AnySource || c.members[op.Rank] == from, int(m.tag) == op.Tag
		var miss string
		switch here := m.context == c.context; {
		case here && source:
			miss = fmt.Sprintf("rank %d sent tag %d; you wait for tag %d", from, m.tag, op.Tag)
		case here && (tag || op.Tag == AnyTag):
			miss = fmt.Sprintf("rank %d sent tag %d; you wait for rank %d", from, m.tag, c.members[op.Rank])
		case source && tag && m.context != closingContext:
			miss = fmt.Sprintf("rank %d sent tag %d, but on another communicator, or in a collective", from, m.tag)
		default:
			continue
		}
		if !slices.Contains(misses, miss) {
			if misses = append(misses, miss); len(misses) == maxNearMisses {
				break
			}
		}
	}
	return misses
}
