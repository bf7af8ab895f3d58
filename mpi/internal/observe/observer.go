// Package observe is one rank's diagnostics: the checks of -check (audit.go), the
// events of -trace and the times of -stats (observer.go), regions (region.go), stall reports
// (report.go), and what the race detector is told of buffers in flight
// (race_unsafe.go). Package diag puts the ranks' findings together.
//
// The engine's lock guards all of it.
package observe

import (
	"cmp"
	"sync/atomic"
	"time"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/internal/race"
	"github.com/nempi/nempi/mpi/internal/task"
)

const (
	// A batch of trace events leaves when it is this large or this old, so a
	// rank that is killed loses only its last moments.
	batchBytes, batchAge = 32 << 10, 20 * time.Millisecond

	// eventSpacing, in nanoseconds, keeps one event's slice clear of the next.
	eventSpacing = 2
)

// Hooks connect a rank's diagnostics to whatever runs it.
type Hooks struct {
	// Stalled is called once for a wait that is overdue by Settings.Stall, and
	// under Settings.Check again and again while a deadlock is possible.
	Stalled func(overdue bool)

	// Misused ends the job for a fault that Settings.Check has found. The reason
	// follows "rank N ". It is called with the lock held.
	Misused func(reason string)

	// Trace, if set, takes batches of diag.Events, with the lock held.
	Trace func(batch []byte)

	// Spans lets Trace be given the events of regions and tasks.
	Spans bool

	// ClockAhead is taken from this host's time for an event's. An event then also follows
	// the send that caused it, whatever is left of the clocks' difference.
	ClockAhead time.Duration

	// TimeWaits makes Traffic count the time spent waiting, and in regions.
	TimeWaits bool
}

// An Observer is a ch3.Observer. Unless something has been asked for, the
// engine does not call it, and it serves only stall reports.
type Observer struct {
	hooks  Hooks
	engine *ch3.Engine
	tasks  *task.Scheduler
	place  *job.Place

	unseenThreads atomic.Bool // see AllowUnseenThreads

	started, waitBegan, waited time.Duration
	waiters                    int

	batch    []byte
	flusher  *time.Timer
	lastTime int64
	spans    int64 // how many have begun

	regions regions

	failed    bool
	audits    map[*audit]struct{} // those that have not been released
	sequence  uint64
	receiving footprints
	flights   int //nolint:unused // only under the race detector
}

// New returns the observer of the rank at p, which has not started any operation.
func New(e *ch3.Engine, tasks *task.Scheduler, p *job.Place, hooks Hooks) *Observer {
	o := &Observer{hooks: hooks, engine: e, tasks: tasks, place: p, started: hw.Now(), audits: map[*audit]struct{}{}}
	e.Locked(func(in ch3.Held) {
		switch {
		case o.checking() || hooks.Trace != nil:
			in.Observe(o, ch3.Blocking|ch3.ByHandle|ch3.Detached)
		case race.Enabled:
			in.Observe(o, ch3.ByHandle)
		case hooks.TimeWaits:
			in.Observe(o, 0)
		}
	})
	o.watchWaits()
	return o
}

func (o *Observer) checking() bool { return o.place.Settings.Check }

// WaitBegins implements ch3.Observer.
func (o *Observer) WaitBegins(c *ch3.Channel, call string) {
	o.waiters++
	if o.waiters == 1 {
		o.waitBegan = hw.Now()
		o.trace(diag.Event{Kind: diag.WaitBegan, Call: nameOf(c, call)})
	} else if o.hooks.Spans {
		o.trace(diag.Event{Kind: diag.WaitJoined, Call: nameOf(c, call)})
	}
}

// WaitEnds implements ch3.Observer.
func (o *Observer) WaitEnds() {
	o.waiters--
	if o.waiters == 0 {
		o.waited += hw.Now() - o.waitBegan
		o.trace(diag.Event{Kind: diag.WaitEnded})
	}
}

// waitedBy returns the time that the rank has spent waiting.
func (o *Observer) waitedBy(now time.Duration) time.Duration {
	if o.waiters > 0 {
		return o.waited + now - o.waitBegan
	}
	return o.waited
}

// beginSpan returns the number of a new span, or 0 if no trace takes it.
func (o *Observer) beginSpan(kind diag.EventKind, name string) int64 {
	if !o.hooks.Spans {
		return 0
	}
	o.spans++
	o.trace(diag.Event{Kind: kind, Call: name, Tag: o.spans})
	return o.spans
}

func (o *Observer) endSpan(number int64) {
	if number != 0 {
		o.trace(diag.Event{Kind: diag.SpanEnded, Tag: number})
	}
}

// nameOf returns what the trace calls an operation on c, which may be nil.
func nameOf(c *ch3.Channel, call string) string {
	if c != nil && c.Context() < ch3.FirstContext {
		return "Finalize"
	}
	return cmp.Or(call, "collective")
}

// trace records an event, if there is a trace, and returns its time.
func (o *Observer) trace(ev diag.Event) int64 {
	if o.hooks.Trace == nil {
		return 0
	}
	ev.Time = max(time.Now().UnixNano()-int64(o.hooks.ClockAhead), o.lastTime+eventSpacing, ev.SentAt+eventSpacing)
	o.lastTime = ev.Time
	if o.flusher == nil {
		o.flusher = time.AfterFunc(batchAge, o.FlushTrace)
	} else if len(o.batch) == 0 {
		o.flusher.Reset(batchAge)
	}
	o.batch = ev.Append(o.batch)
	if len(o.batch) >= batchBytes {
		o.flush()
	}
	return ev.Time
}

// FlushTrace hands on the events so far. It takes the lock.
func (o *Observer) FlushTrace() { o.engine.Locked(func(ch3.Held) { o.flush() }) }

func (o *Observer) flush() {
	if len(o.batch) > 0 {
		o.flusher.Stop()
		o.hooks.Trace(o.batch)
		o.batch = o.batch[:0]
	}
}

// Traffic returns the figures of -stats so far. It takes the lock.
func (o *Observer) Traffic() (t diag.Traffic) {
	o.engine.Locked(func(in ch3.Held) {
		now := hw.Now()
		t = diag.Traffic{To: map[int]diag.Flow{}, Waited: o.waitedBy(now), Elapsed: now - o.started}
		t.Regions = o.regions.soFar(now, t.Waited)
		in.Sent(&t)
	})
	return t
}
