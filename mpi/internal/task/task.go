// Package task runs operations of several steps, such as collectives, with no
// goroutine of their own: whoever polls the engine moves them on.
//
// A Task (task.go) is moved on by its rank's Scheduler (scheduler.go), and the
// program's code in it by the goroutine that waits for it, or a worker (work.go).
// To the engine it is a generalized request. So is a function that Go runs (goroutine.go).
// A collective has a place in an Order, which it breaks if it cannot finish (order.go).
//
// The engine's lock guards all of it.
package task

import (
	"context"
	"errors"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/list"
)

// A Task is one operation. The blocking and the nonblocking call differ only in
// whether the caller waits for its request.
type Task struct {
	Name  string // of the call, for diagnostics
	Steps Steps
	// Cancellable lets its request cancel its one transfer, and gives it that one's status.
	Cancellable bool

	// A collective has an Order, and may have a Context that ends it. If its Serial is 0, it gets the Order's next.
	Order   *Order
	Serial  uint64
	Context context.Context

	scheduler *Scheduler
	channel   *ch3.Channel
	request   ch3.Request
	state     state
	blocking  bool
	claimed   bool // a goroutine waits for it alone, and will do its Work
	orphaned  bool // the goroutine that was to spend its request has panicked
	stopping  bool // its transfers have yet to be interrupted
	halted    bool // see Halted

	transfers int        // those that are not complete
	started   []transfer // those started since transfers was last 0
	latest    ch3.Request
	status    p2p.Status // of the last one to complete
	err       error      // the first; the task ends with it, once no transfer is left

	inLive, inDue list.Node[Task]
}

type transfer struct {
	request ch3.Request
	to      int // ProcNull for a receive
}

// Steps are what a Task does. Except for Work they run under the lock, on any goroutine.
type Steps interface {
	// Begin gives the task its place among the rank's others.
	Begin()

	// Advance does a bounded amount of work. It is not called once the task has failed.
	Advance() Next

	// Work runs without the lock, so it may block, or call the library.
	Work()

	// End returns the request's error, given the task's. The scheduler then forgets the Task.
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

// A state says who moves a task on next.
type state uint8

const (
	stateActive  state = iota // the poller; in Scheduler.active, unless it is being advanced
	stateParked               // nobody, until it is woken
	stateDue                  // the goroutine that has claimed it; or else a worker, and it is in Scheduler.due
	stateWorking              // the goroutine that is in its Work
)

// The methods of a Task are for its Steps, under the lock.

// Fail makes err the task's error, unless that has one or err is nil.
func (t *Task) Fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// Stop is Fail that also ends the transfers which have not matched.
func (t *Task) Stop(err error) {
	t.Fail(err)
	t.stopping = true
	t.Wake()
	t.scheduler.needPoll()
}

// Halted reports whether it has failed so that this rank will take no step of a later collective of its Order.
func (t *Task) Halted() bool { return t.halted }

// Departed returns an error if a member of the task's channel has failed, or is in Finalize
// and does not serve that. It is for a wait on shared memory that has lasted: the first call asks the
// member, and the answer brings a poll. What the member has published may be there all the same.
func (t *Task) Departed(member int) error {
	engine := t.scheduler.engine
	if t.channel.Serves() {
		return engine.MemberFailure(t.channel)
	}
	return engine.Departed(int(t.channel.Members()[member]))
}

// Failed reports whether the task has an error.
func (t *Task) Failed() bool { return t.err != nil }

// Busy reports whether some of its transfers are not complete.
func (t *Task) Busy() bool { return t.transfers > 0 }

// Status returns that of its transfer that completed last. What Steps change in
// it before End is what a Cancellable task's request reports.
func (t *Task) Status() *p2p.Status { return &t.status }

// Wake has a parked task advanced.
func (t *Task) Wake() {
	if t.state == stateParked {
		t.scheduler.activate(t)
	}
}

// Transfer starts a send or a receive on c, whose error becomes the task's.
func (t *Task) Transfer(c *ch3.Channel, op *p2p.Op) {
	if t.transfers == 0 {
		t.forgetTransfers()
	}
	t.transfers++
	h := t.scheduler.engine.Start(c, op, (*owner)(t))
	if h == (ch3.Request{}) {
		t.transfers--
		return
	}
	to := op.Rank
	if op.Mode&p2p.Receive != 0 {
		to = p2p.ProcNull
	}
	t.latest, t.started = h, append(t.started, transfer{h, to})
}

func (t *Task) forgetTransfers() {
	if len(t.started) > 0 {
		clear(t.started)
		t.started = t.started[:0]
	}
}

// owner is a Task as the engine sees it: a ch3.Owner, and the ch3.Sink of its transfers.
type owner Task

func (o *owner) Ended(op *p2p.Op, status *p2p.Status, err error) {
	t, exact := (*Task)(o), op.Mode&(p2p.Receive|p2p.Inner) == p2p.Receive|p2p.Inner && op.Grower == nil
	if exact && (err == nil && status.Bytes != op.Buf.Size() || errors.Is(err, errs.Truncated)) {
		err = Disagreement(status.Source)
	}
	switch {
	case err == nil:
	case t.Order == nil || t.scheduler.engine.Refusal(nil) != nil:
		t.Fail(err)
	case errors.Is(err, errs.Closed):
		t.breakOff(err, op.Rank, finalized)
	case errors.Is(err, errs.Aborted):
		t.breakOff(err, op.Rank, gaveUp)
	default:
		t.Fail(err)
	}
	t.status = *status
	t.transfers--
	if t.transfers == 0 {
		t.Wake()
	}
}

func (o *owner) Interrupt(cause error) { (*Task)(o).breakOff(cause, o.channel.Rank(), gaveUp) }

func (o *owner) Await(h ch3.Request) { o.scheduler.await((*Task)(o), h) }

func (o *owner) NeedsGoroutine() bool { return o.state >= stateDue }

func (o *owner) Proxy() ch3.Request {
	if !o.Cancellable {
		return ch3.Request{}
	}
	return o.latest
}

// Disagreement is the error of a rank whose part in a collective does not fit this one's.
func Disagreement(rank int) error {
	return errs.New(errs.Arg, "rank %d passed another length or root, or is in another collective, or has left this one; run with mpirun -check to see which", rank)
}
