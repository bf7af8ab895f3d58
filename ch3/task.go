package ch3

import (
	"errors"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/list"
	"github.com/nempi/nempi/progress"
)

// A Task is an operation of several steps, such as a collective. It has no
// goroutine: whoever polls moves it on. The blocking and the nonblocking call
// differ only in whether the caller waits for its request.
type Task struct {
	Name  string // of the call, for diagnostics
	Steps Steps
	// Cancellable lets its request cancel its one transfer, and gives it that one's status.
	Cancellable bool

	request   *request
	state     taskState
	blocking  bool
	claimed   bool // a goroutine waits for it alone, and will do its Work
	transfers int  // those that are not complete
	latest    Request
	status    Status // of the last one to complete
	err       error  // the first; the task ends with it, once no transfer is left
	due       list.Node[Task]
}

// Steps are what a Task does. Except for Work they run under the lock, on any goroutine.
type Steps interface {
	// Begin gives the task its place among the rank's others.
	Begin()

	// Advance does a bounded amount of work. It is not called once the task has failed.
	Advance() Next

	// Work runs without the lock, so it may block, or call the library.
	Work()

	// End returns the request's error, given the task's. The engine then forgets the Task.
	End(err error) error

	// Awaits returns the member whose step in shared memory the task needs, or AnySource for some of them.
	Awaits() int

	// RunningElsewhere is as in progress.Goal.
	RunningElsewhere() bool
}

// Next is what a task needs after an Advance.
type Next uint8

const (
	// Again is another Advance: it has moved, and may move further.
	Again Next = iota
	// Watch is an Advance in every round, as it waits for shared memory. Whoever changes that rings the bell.
	Watch
	// Park is an Advance once its transfers are complete, or after a Wake.
	Park
	// Work is a call of Work, and then an Advance.
	Work
	// End is nothing: it has finished or failed.
	End
)

// A taskState says who moves a task on next.
type taskState uint8

const (
	taskActive  taskState = iota // the poller; in tasks.active, unless it is being advanced
	taskParked                   // nobody, until it is woken
	taskDue                      // the goroutine that has claimed it; or else a worker, and it is in tasks.due
	taskWorking                  // the goroutine that is in its Work
)

// tasks are an engine's.
type tasks struct {
	active []*Task
	due    list.List[Task]
	// started has their requests, until these are complete and the program knows it.
	started list.List[request]
	moves   uint64
	spins   uint // by Spin

	worker     func() // Engine.workOff, bound once so that starting it allocates nothing
	workerSoon bool   // one has been started, and has not yet had the lock
}

func (all *tasks) needPolling() bool { return len(all.active) > 0 || !all.due.Empty() }

// Run takes t to its end, unless c refuses operations.
func (c *Channel) Run(t *Task) error {
	c.engine.loop.Lock()
	return c.finishTask(t, c.begin(t, true))
}

// Resume is Run for a task that a fast path has begun. The caller holds the lock, and loses it.
func (c *Channel) Resume(t *Task) error {
	t.state, t.blocking, t.claimed, t.err = taskActive, true, true, nil
	return c.finishTask(t, t.Steps.Advance())
}

// finishTask waits for a task, and unlocks. One that only watches shared memory, and not for long, needs no request.
func (c *Channel) finishTask(t *Task, next Next) error {
	e := c.engine
	for pace := (progress.Pace{}); next == Watch && c.Spin(&pace, t.Steps.RunningElsewhere); {
		next = t.Steps.Advance()
	}
	if next == End && t.latest.slot == nil && e.observer == nil {
		err := t.Steps.End(t.err)
		e.leaveTasks()
		return err
	}
	h := c.track(t, next)
	if !h.pending() && e.observer != nil { // so that it is in the trace
		e.observer.WaitBegins(c, h.request().op.Call)
		e.observer.WaitEnds()
	}
	_, err := e.finish(h)
	e.leaveFlushed()
	return err
}

// Start begins a Run.
func (c *Channel) Start(t *Task) Request {
	c.engine.loop.Lock()
	h := c.track(t, c.begin(t, false))
	c.engine.leaveFlushed()
	return h
}

// begin takes the first step before anything else is done, as other ranks may be waiting for it.
func (c *Channel) begin(t *Task, blocking bool) Next {
	t.state, t.blocking, t.claimed, t.err = taskActive, blocking, blocking, c.refusal()
	if t.err != nil {
		return End
	}
	t.Steps.Begin()
	return t.Steps.Advance()
}

// track gives a task that has begun its request.
func (c *Channel) track(t *Task, next Next) Request {
	e := c.engine
	r := e.newRequest()
	r.enter(stageTask)
	r.task, r.channel, r.op.Call, r.op.Mode, r.listed, r.known = t, c, t.Name, Inner, true, t.blocking || t.Cancellable
	t.request = r
	e.tasks.started.Push(&r.node)
	if !t.blocking && e.follows(ByHandle) {
		r.follower = e.observer.StartedTask(r.handle(), t.Name)
		r.watched = true
	}
	h := r.handle()
	if e.provide(t, next) {
		e.activate(t)
	}
	return h
}

func (e *Engine) activate(t *Task) {
	t.state = taskActive
	e.tasks.active = append(e.tasks.active, t)
	e.loop.Kick()
}

// advanceTasks gives each active task a turn, and reports whether any moved.
func (e *Engine) advanceTasks() bool {
	all, kept, before := &e.tasks, 0, e.tasks.moves
	for i := 0; i < len(all.active); i++ { // one may wake another
		t, next := all.active[i], End
		if t.err == nil && !t.Cancellable { // which ends as its transfer does
			t.err = e.refusal
		}
		if t.err == nil {
			next = t.Steps.Advance()
		}
		if next == Watch || e.provide(t, next) {
			all.active[kept] = t
			kept++
		}
	}
	clear(all.active[kept:]) // so that a task that has ended can be collected
	all.active = all.active[:kept]
	return all.moves != before
}

// provide gives a task what it needs next, and reports whether that is the poller.
func (e *Engine) provide(t *Task, next Next) (active bool) {
	e.tasks.moves++
	switch {
	case next == Again || next == Watch:
		return true
	case next == Work && t.err == nil:
		t.state = taskDue
		e.offerWork(t)
	case t.transfers > 0 || next == Park && t.err == nil:
		t.state = taskParked
	default:
		e.endTask(t)
	}
	return false
}

func (e *Engine) endTask(t *Task) {
	r := t.request
	t.state, t.request, r.task = taskActive, nil, nil
	if t.Cancellable && t.latest.slot != nil {
		r.status = t.status
	}
	t.latest = Request{}
	r.err = t.Steps.End(t.err)
	if r.known {
		e.unlist(r)
	}
	e.complete(r)
}

// endTasks ends those that are left after a failure, as nobody may poll again.
func (e *Engine) endTasks() {
	for e.advanceTasks() {
	}
	e.needWorker()
}

// leaveTasks is leaveFlushed for a call that may have woken a task.
func (e *Engine) leaveTasks() {
	if e.failure != nil {
		e.endTasks()
	}
	e.leaveFlushed()
}

func (e *Engine) unlist(r *request) {
	r.listed = false
	e.tasks.started.Remove(&r.node)
}

// The methods of a Task are for its Steps, under the lock.

// Fail makes err the task's error, unless that has one or err is nil.
func (t *Task) Fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// Failed reports whether the task has an error.
func (t *Task) Failed() bool { return t.err != nil }

// Busy reports whether some of its transfers are not complete.
func (t *Task) Busy() bool { return t.transfers > 0 }

// Status returns that of its transfer that completed last. What Steps change in
// it before End is what a Cancellable task's request reports.
func (t *Task) Status() *Status { return &t.status }

// Wake has a parked task advanced.
func (t *Task) Wake() {
	if t.state == taskParked {
		t.request.channel.engine.activate(t)
	}
}

// Transfer starts a send or a receive on c, whose error becomes the task's.
func (t *Task) Transfer(c *Channel, op *Op) {
	var r *request
	switch {
	case op.Mode&Receive != 0:
		r = c.startReceive(op, Blocking)
	case c.sendAtOnce(op, Blocking):
		return
	default:
		r = c.startSend(op, Blocking)
	}
	t.transfers++
	t.latest, r.task, r.watched = r.handle(), t, true
	if r.stage == stageDone {
		r.watched = false
		c.engine.endTransfer(r)
	}
}

// endTransfer spends one of a task's transfers, which is complete.
func (e *Engine) endTransfer(r *request) {
	t, exact, want := r.task, r.op.Mode&(Receive|Inner) == Receive|Inner, r.op.Buf.Size()
	r.task = nil
	err := e.spend(r)
	if exact && (err == nil && r.status.Bytes != want || errors.Is(err, errs.Truncated)) {
		err = Disagreement(r.status.Source)
	}
	t.Fail(err)
	t.status = r.status
	t.transfers--
	if t.transfers == 0 {
		t.Wake()
	}
}

// Disagreement is the error of a rank whose part in a collective does not fit this one's.
func Disagreement(rank int) error {
	return errs.New(errs.Arg, "rank %d passed another length or root, or is in another collective, or has left this one; run with mpirun -check to see which", rank)
}
