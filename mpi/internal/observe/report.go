package observe

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/ch3/unexpected"
	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/mpi/internal/task"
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

	// These bound a report, so that those of a large job can all be sent to mpirun, and read.
	maxWaits, maxOps, maxPending, maxNearMisses = 64, 64, 3, 3

	// reportPolls is enough to take in what has arrived, and a bound in case messages keep coming.
	reportPolls = 64
)

// watchWaits starts to look for waits that last too long.
func (o *Observer) watchWaits() {
	stall, check := o.place.Settings.Stall, o.checking()
	period := max(stall/looksPerStall, minLookPeriod)
	if check && (stall == 0 || period > suspectAfter) {
		period = suspectAfter
	} else if stall == 0 {
		return
	}
	var suspected time.Duration
	look := func() {
		overdue, suspect := false, false
		o.engine.Locked(func(in ch3.Held) {
			now := hw.Now()
			for _, w := range in.Loop().Blocked() {
				r := w.Record
				suspect = suspect || check && now-max(r.Since, suspected) >= suspectAfter
				if stall > 0 && now-r.Since >= stall && !r.Reported {
					r.Reported, overdue = true, true
				}
			}
			if suspect {
				suspected = now
			}
		})
		if overdue || suspect {
			o.hooks.Stalled(overdue)
		}
	}
	o.engine.Locked(func(in ch3.Held) { in.Loop().Watch(period, look) })
}

// AllowUnseenThreads says that threads which are no goroutines may start calls at any
// time, so that no wait of the rank's is certain to last. It needs no lock.
func (o *Observer) AllowUnseenThreads() { o.unseenThreads.Store(true) }

// WaitReport says what the rank is waiting for. It takes the lock.
func (o *Observer) WaitReport() diag.Report {
	// The goroutines come first: one that sends and then ends shows in one or the other.
	report := diag.Report{Rank: o.place.Rank, Busy: o.unseenThreads.Load() || diag.OthersMayAct()}
	o.engine.Locked(func(in ch3.Held) {
		in.Loop().AskStacks()
		for i := 0; i < reportPolls && in.Loop().Poll(); i++ {
		}
		o.fill(&report, in)
	})
	return report
}

func (o *Observer) fill(report *diag.Report, in ch3.Held) {
	var sent diag.Traffic
	in.Sent(&sent)
	pending, kept := in.Pending(), in.Unexpected().All()
	report.Moves = 2*uint64(sent.Total().Messages+in.Received().Messages) + uint64(len(pending)) + in.Unexpected().Arrived + o.tasks.Moves()
	awaited, transfers := map[*progress.Waiter][]need{}, map[ch3.Sink]ch3.Pending{}
	for _, p := range pending {
		for _, w := range p.Waiters {
			awaited[w] = append(awaited[w], func() diag.Op { return describe(p, kept) })
		}
		if _, has := transfers[p.Sink]; p.Sink != nil && (!has || p.Moving) {
			transfers[p.Sink] = p
		}
		switch {
		case len(p.Waiters) > 0 || !p.Op.FromProgram() || p.Sink != nil:
		case len(report.Pending) < maxPending:
			report.Pending = append(report.Pending, describe(p, kept))
		default:
			report.MorePending++
		}
	}
	var background []diag.Wait
	for _, t := range o.tasks.Pending() {
		needs := func() diag.Op { return describeTask(t, transfers, kept) }
		for _, w := range t.Waiters {
			awaited[w] = append(awaited[w], needs)
		}
		// One that nobody waits for counts too: it may yet do what another rank needs.
		if len(t.Waiters) == 0 && !t.Working && len(background) <= maxWaits {
			background = append(background, diag.Wait{Site: diag.Site{Call: t.Name, Background: true}, Ops: []diag.Op{needs()}})
		}
	}
	blocked := in.Loop().Blocked()
	slices.SortFunc(blocked, func(a, b *progress.Waiter) int { return cmp.Compare(a.Record.ID, b.Record.ID) })
	for _, w := range blocked {
		if w.Record.Stack == nil || len(report.Waits) == maxWaits {
			report.Busy = true
		} else {
			report.Waits = append(report.Waits, o.describeWait(w, awaited[w]))
		}
	}
	report.Busy = report.Busy || len(background) > maxWaits
	report.Waits = append(report.Waits, background...)
}

// A need describes something that would end a wait. It is a function since, of many thousands, only a few are described.
type need func() diag.Op

func (o *Observer) describeWait(w *progress.Waiter, ops []need) diag.Wait {
	wait := diag.Wait{ID: w.Record.ID, Site: w.Record.Stack.Site(), Overdue: w.Record.Reported, MayEnd: w.MayEnd || len(ops) > maxOps}
	for _, op := range ops[:min(len(ops), maxOps)] {
		wait.Ops = append(wait.Ops, op())
	}
	if c, ok := w.Subject.(*ch3.Channel); ok && wait.Call == "Give" { // its earlier gifts may be on any communicator
		wait.Ops = append(wait.Ops, diag.Op{Kind: diag.Giving, Peers: diag.Ranks{{0, o.place.Size - 1}}})
	} else if ok {
		wait.Ops = append(wait.Ops, diag.Op{Kind: diag.Shared, Context: c.Context(), Peers: peersOf(c, p2p.AnySource)})
	}
	return wait
}

// describeTask gives one of a task's transfers, or else the ranks that it watches.
func describeTask(t task.Pending, transfers map[ch3.Sink]ch3.Pending, kept []*unexpected.Message) diag.Op {
	d := diag.Op{Kind: diag.Shared, Moving: t.Working}
	if p, has := transfers[t.Sink]; has {
		d = describe(p, kept)
	} else if t.Working {
		d.Peers = peersOf(t.Channel, t.Channel.Rank())
	} else if rank := t.Steps.Awaits(); rank == p2p.AnySource {
		d.Peers = peersOf(t.Channel, rank)
	} else {
		d.Kind, d.Peers = diag.Collective, peersOf(t.Channel, rank)
	}
	d.Call, d.Context = t.Name, t.Channel.Context()
	return d
}

func describe(p ch3.Pending, kept []*unexpected.Message) diag.Op {
	c, op := p.Channel, p.Op
	d := diag.Op{
		Kind: diag.Send, Call: op.Call, Context: c.Context(), Peers: peersOf(c, op.Rank), Tag: op.Tag, Bytes: op.Buf.Size(),
		Moving: p.Moving, Throttled: p.Throttled,
	}
	if a, ok := p.Follower.(*audit); ok {
		d.Forced = a.forced
	}
	switch {
	case !op.FromProgram():
		d.Kind = diag.Collective
	case op.Mode&p2p.Receive != 0:
		d.Kind = diag.Receive
		if !p.Moving {
			d.NearMisses = nearMisses(c, op, kept)
		}
	}
	return d
}

// peersOf returns the ranks of the job that a rank of the channel, or AnySource, stands for.
func peersOf(c *ch3.Channel, rank int) diag.Ranks {
	if rank < 0 {
		return diag.RanksOf(slices.Sorted(slices.Values(c.Members()))...)
	}
	return diag.RanksOf(c.Members()[rank])
}

// nearMisses describes the messages that differ from what op receives in one respect.
func nearMisses(c *ch3.Channel, op *p2p.Op, kept []*unexpected.Message) (misses []string) {
	for _, message := range kept {
		var env packet.Envelope
		unexpected.Open(message, &env)
		m := env.Key
		source, tag := op.Rank == p2p.AnySource || c.Members()[op.Rank] == env.From, int(m.Tag) == op.Tag
		var miss string
		switch here := m.Context == c.Context(); {
		case here && source:
			miss = fmt.Sprintf("rank %d sent tag %d; you wait for tag %d", env.From, m.Tag, op.Tag)
		case here && (tag || op.Tag == p2p.AnyTag):
			miss = fmt.Sprintf("rank %d sent tag %d; you wait for rank %d", env.From, m.Tag, c.Members()[op.Rank])
		case source && tag && m.Context >= ch3.FirstContext:
			miss = fmt.Sprintf("rank %d sent tag %d, but on another communicator, or in a collective", env.From, m.Tag)
		default:
			continue
		}
		if !slices.Contains(misses, miss) {
			misses = append(misses, miss)
		}
		if len(misses) == maxNearMisses {
			break
		}
	}
	return misses
}
