package ch3

import (
	"cmp"
	"time"

	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/nemesis"
	"github.com/nempi/nempi/progress"
)

const (
	// A batch of trace events leaves when it is this large or this old, so a
	// rank that is killed loses only its last moments.
	batchBytes, batchAge = 32 << 10, 20 * time.Millisecond

	// eventSpacing, in nanoseconds, keeps one event's slice clear of the next.
	eventSpacing = 2
)

// Hooks connect an engine's diagnostics to whatever runs the rank.
type Hooks struct {
	// Stalled is called once for a wait that is overdue by Settings.Stall, and
	// under Settings.Check again and again while a deadlock is possible.
	Stalled func(overdue bool)

	// Misused ends the job for a fault that Settings.Check has found. The reason
	// follows "rank N ". It is called with the lock held.
	Misused func(reason string)

	// Trace, if set, takes batches of diag.Events, with the lock held.
	Trace func(batch []byte)

	// TimeWaits makes Traffic count the time spent waiting.
	TimeWaits bool
}

// An inspector is the state of -check, -trace and -stats. An engine that has
// one takes no fast paths.
type inspector struct {
	Hooks
	check bool

	started, waitBegan, waited time.Duration
	waiters                    int

	batch    []byte
	flusher  *time.Timer
	lastTime int64
}

// Watch turns the diagnostics on. It comes before any operation.
func (e *Engine) Watch(hooks Hooks) {
	e.loop.Lock()
	defer e.loop.Unlock()
	e.watchWaits(hooks.Stalled)
	if check := e.place.Settings.Check; check || hooks.TimeWaits || hooks.Trace != nil {
		e.inspector = &inspector{Hooks: hooks, check: check, started: hw.Now()}
		e.detour, e.inspected = true, true
	}
}

// block is the loop's Await, for a wait in the named call on c. Either may be unknown.
func (e *Engine) block(w *progress.Waiter, call string, c *Channel) {
	in := e.inspector
	if in == nil {
		e.loop.Await(w)
		return
	}
	if in.waiters++; in.waiters == 1 {
		in.waitBegan = hw.Now()
		e.trace(diag.Event{Kind: diag.WaitBegan, Call: c.name(call)})
	}
	e.loop.Await(w)
	if in.waiters--; in.waiters == 0 {
		in.waited += hw.Now() - in.waitBegan
		e.trace(diag.Event{Kind: diag.WaitEnded})
	}
}

// name returns what the trace calls an operation on c, which may be nil.
func (c *Channel) name(call string) string {
	if c != nil && c.context == closingContext {
		return "Finalize"
	}
	return cmp.Or(call, "collective")
}

// trace records an event, if there is a trace, and returns its time.
func (e *Engine) trace(ev diag.Event) int64 {
	in := e.inspector
	if in.Trace == nil {
		return 0
	}
	ev.Time = max(time.Now().UnixNano(), in.lastTime+eventSpacing, ev.SentAt+eventSpacing)
	in.lastTime = ev.Time
	if in.flusher == nil {
		in.flusher = time.AfterFunc(batchAge, e.FlushTrace)
	} else if len(in.batch) == 0 {
		in.flusher.Reset(batchAge)
	}
	if in.batch = ev.Append(in.batch); len(in.batch) >= batchBytes {
		in.flush()
	}
	return ev.Time
}

// FlushTrace hands on the events so far.
func (e *Engine) FlushTrace() {
	e.loop.Lock()
	defer e.loop.Unlock()
	if e.inspector != nil {
		e.inspector.flush()
	}
}

func (in *inspector) flush() {
	if len(in.batch) > 0 {
		in.flusher.Stop()
		in.Trace(in.batch)
		in.batch = in.batch[:0]
	}
}

// Traffic returns the figures of -stats so far. Hooks.TimeWaits must be set.
func (e *Engine) Traffic() diag.Traffic {
	e.loop.Lock()
	defer e.loop.Unlock()
	in, now := e.inspector, hw.Now()
	t := diag.Traffic{To: map[int]diag.Flow{}, Waited: in.waited, Elapsed: now - in.started}
	if in.waiters > 0 {
		t.Waited += now - in.waitBegan
	}
	for _, p := range e.peers {
		if p == nil {
			continue
		}
		t.Eager.Add(p.sent[wayEager])
		t.Pipelined.Add(p.sent[wayPipeline])
		t.Pipelined.Add(p.sent[wayPackets])
		t.Direct.Add(p.sent[wayDirect])
		flow := p.total()
		// Finalize's own messages are not the program's.
		t.Eager.Messages, flow.Messages = t.Eager.Messages-p.sentClosing, flow.Messages-p.sentClosing
		if flow.Messages > 0 {
			t.To[p.rank] = flow
		}
	}
	return t
}

// A note is what -check and -trace send ahead of a message.
type note struct {
	checksum uint32
	sentAt   int64
}

// sendNote sends r's note unless it has gone, and reports whether it now has.
func (r *request) sendNote() bool {
	a := r.audit
	if a.note != nil && !a.noteSent {
		a.noteSent = r.peer.putWords(nemesis.Header{Kind: kindNote}, words{uint64(a.note.checksum), uint64(a.note.sentAt)})
	}
	return a.note == nil || a.noteSent
}

func (e *Engine) onNote(from int, w words) {
	e.peer(int32(from)).note = &note{checksum: uint32(w[0]), sentAt: int64(w[1])}
}
