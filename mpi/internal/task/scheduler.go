package task

import (
	"errors"
	"sync/atomic"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/list"
	"github.com/nempi/nempi/progress"
)

// A Scheduler has one rank's tasks.
type Scheduler struct {
	engine ch3.Held
	loop   *progress.Loop
	breaches

	active    []*Task
	live, due list.List[Task] // those that have a request, oldest first; those whose Work nobody has claimed
	moves     uint64
	spins     uint // by Spin

	// These are bound once, so that handing them on allocates nothing.
	poller, impaired func() bool
	worker           func()

	workers    int  // those that have had the lock, and not ended
	workerSoon bool // one has been started, and has not yet had the lock
}

// NewScheduler returns e's scheduler. An engine may have only one.
func NewScheduler(e *ch3.Engine) *Scheduler {
	s := &Scheduler{engine: e.Held(), loop: e.Held().Loop()}
	s.poller, s.impaired, s.worker = s.poll, e.Impaired, s.workOff
	s.counterOf, s.counted = func(int) *atomic.Uint32 { return nil }, new(atomic.Uint32)
	e.Locked(func(in ch3.Held) { in.Listen((*listener)(s)) })
	return s
}

// Run takes t to its end, unless c refuses operations.
func (s *Scheduler) Run(c *ch3.Channel, t *Task) error {
	s.loop.Lock()
	return s.finish(t, s.begin(c, t, true))
}

// Start begins a Run.
func (s *Scheduler) Start(c *ch3.Channel, t *Task) ch3.Request {
	s.loop.Lock()
	h := s.track(t, s.begin(c, t, false))
	s.engine.Unlock()
	return h
}

// Resume is Run for a task that a fast path has begun. The caller holds the lock, and loses it.
func (s *Scheduler) Resume(c *ch3.Channel, t *Task) error {
	s.adopt(c, t, true)
	return s.finish(t, t.Steps.Advance())
}

func (s *Scheduler) adopt(c *ch3.Channel, t *Task, blocking bool) {
	t.scheduler, t.channel, t.state, t.blocking, t.claimed, t.err = s, c, stateActive, blocking, blocking, nil
	t.stopping, t.halted = false, false
}

// begin takes the first step before anything else is done, as other ranks may be waiting for it.
func (s *Scheduler) begin(c *ch3.Channel, t *Task, blocking bool) Next {
	s.adopt(c, t, blocking)
	t.err = s.engine.Refusal(c)
	switch {
	case t.err != nil || t.Order == nil:
	case t.Context == nil && t.Serial == 0 && s.untroubled():
		t.Serial = t.Order.Next()
	default:
		s.admit(t)
	}
	if t.err != nil {
		return End
	}
	t.Steps.Begin()
	return t.Steps.Advance()
}

// admit gives a collective its serial, and halts it if its context has ended or its Order is broken.
func (s *Scheduler) admit(t *Task) {
	var ended error
	if t.Context != nil {
		ended = t.Context.Err()
	}
	if ended != nil && errors.Is(ended, errs.Arg) { // like any bad argument, it takes no place
		t.err = ended
		return
	}
	if t.Serial == 0 {
		t.Serial = t.Order.Next()
	}
	if !s.untroubled() {
		s.hearNotices()
		s.review(t)
	}
	if ended != nil {
		(*owner)(t).Interrupt(ended)
	}
}

// finish waits for a task, and unlocks. One that only watches shared memory, and not for long, needs no request.
func (s *Scheduler) finish(t *Task, next Next) error {
	for pace := (progress.Pace{}); next == Watch && s.Spin(&pace, t.Steps.RunningElsewhere); {
		next = t.Steps.Advance()
	}
	observer := s.engine.Observer()
	if next == End && t.latest == (ch3.Request{}) && observer == nil {
		err := t.end()
		s.engine.Unlock()
		return err
	}
	c, name := t.channel, t.Name
	h := s.track(t, next)
	if !h.Pending() && observer != nil { // so that it is in the trace
		observer.WaitBegins(c, name)
		observer.WaitEnds()
	}
	_, err := s.engine.Finish(h)
	s.engine.Unlock()
	return err
}

// track gives a task that has begun its request.
func (s *Scheduler) track(t *Task, next Next) ch3.Request {
	manner := ch3.ByHandle
	if t.blocking {
		manner = ch3.Blocking
	}
	h := s.engine.Begin((*owner)(t), t.Name, manner, !t.blocking && !t.Cancellable)
	t.request, t.inLive.Owner = h, t
	s.live.Push(&t.inLive)
	if s.troubled && next != End { // a notice may have come while it spun
		s.review(t)
	}
	if s.provide(t, next) {
		s.activate(t)
	}
	if h.Pending() && t.Context != nil {
		s.engine.Bind(h, t.Context)
	}
	return h
}

func (s *Scheduler) activate(t *Task) {
	t.state = stateActive
	s.active = append(s.active, t)
	s.needPoll()
}

func (s *Scheduler) needPoll() {
	s.engine.PollAlso(s.poller)
	s.loop.Kick()
}

// poll is the tasks' part in the engine's round, for as long as any is
// active, or due, or with a worker: until then the engine has unfinished work.
func (s *Scheduler) poll() (moved bool) {
	moved = s.advance()
	if s.unswept {
		s.unswept = false
		s.engine.Drop(s.IsLeftover)
	}
	s.needWorker()
	if len(s.active) == 0 && s.due.Empty() && s.workers == 0 {
		s.engine.PollAlso(nil)
	}
	return moved
}

// advance gives each active task a turn, and reports whether any moved.
func (s *Scheduler) advance() bool {
	kept, before := 0, s.moves
	for i := 0; i < len(s.active); i++ { // one may wake another
		t, next := s.active[i], End
		if t.err == nil && !t.Cancellable { // which ends as its transfer does
			t.err = s.engine.Refusal(nil)
			t.halted = t.err != nil
		}
		if t.err == nil {
			next = t.Steps.Advance()
		}
		if next == Watch || s.provide(t, next) {
			s.active[kept] = t
			kept++
		}
	}
	clear(s.active[kept:]) // so that a task that has ended can be collected
	s.active = s.active[:kept]
	return s.moves != before
}

// provide gives a task what it needs next, and reports whether that is the poller.
func (s *Scheduler) provide(t *Task, next Next) (active bool) {
	s.moves++
	if t.stopping {
		s.stopTransfers(t)
	}
	switch {
	case next == Again || next == Watch:
		return true
	case next == Work && t.err == nil:
		t.state = stateDue
		s.assignWork(t)
	case t.transfers > 0 || next == Park && t.err == nil:
		t.state = stateParked
	default:
		s.complete(t)
	}
	return false
}

// stopTransfers interrupts t's transfers. Stop cannot do that itself, as it may be called while one is completing.
func (s *Scheduler) stopTransfers(t *Task) {
	t.stopping = false
	for _, started := range t.started {
		if t.Order != nil && started.to >= 0 && started.request.Pending() {
			s.forward(t.Order, started.to)
		}
		s.engine.Interrupt(started.request, t.err)
	}
}

func (s *Scheduler) complete(t *Task) {
	h, status, orphaned := t.request, p2p.NoStatus(), t.orphaned
	if t.Cancellable && t.latest != (ch3.Request{}) {
		status = t.status
	}
	s.live.Remove(&t.inLive)
	t.forgetTransfers()
	t.state, t.request, t.latest, t.orphaned = stateActive, ch3.Request{}, ch3.Request{}, false
	s.engine.Complete(h, status, t.end())
	if orphaned {
		_, _ = s.engine.Finish(h)
	}
}

// end hands t back to its Steps, which may keep it for another rank's call.
func (t *Task) end() error {
	t.scheduler, t.channel = nil, nil
	return t.Steps.End(t.err)
}
