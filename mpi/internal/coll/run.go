package coll

import (
	"sync"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/internal/shmcoll"
	"github.com/nempi/nempi/mpi/internal/spec"
	"github.com/nempi/nempi/mpi/internal/task"
)

// A Run is one call of a collective, from New until one of Do, Start and Drop.
// In between, the caller fills in its Call.
type Run struct {
	spec.Call
	comm        *core.Comm
	task        task.Task
	nonblocking bool   // its error goes straight to the program, so End names the call in it
	detail      string // what else the ranks must agree on, in words for -check; whoever sets it clears it
	subset      bool   // it has no place in the communicator's order, and all its messages have subsetTag
	subsetTag   int
	kept        bool // its caller drops it, once it has ended
	begun       bool // it has got as far as its steps

	steps    []step
	next, at int // the step to take, and how many of its bytes are done
	borrowed []*scratch.Block
	sendMode p2p.Mode // Synchronous shows that an algorithm needs no buffering

	shared  shmcoll.Run
	sharing bool // it has a step in shared memory
}

// An action is what a step does.
type action uint8

const (
	doSend    action = iota // start to send src
	doReceive               // start to fill dst
	doJoin                  // wait for all that have started
	doCopy                  // dst = src
	doCombine               // dst = dst ∘ src
	doShared                // the collective, in shared memory
	doCall                  // call a function
)

type step struct {
	action   action
	kind     spec.Kind // in the tag, with second
	second   int32
	rank     int
	dst, src layout.Buffer
	call     func(x *Run, s *step)
}

const (
	// workBytes is about what a Run copies or combines while it holds the engine's lock.
	workBytes = 256 << 10

	// keptSteps bounds the memory of the Run that a communicator keeps for its next
	// call. Larger ones go to the pool, from which the collector may take them.
	keptSteps = 64
)

var runs = sync.Pool{New: func() any {
	x := new(Run)
	x.task.Steps = (*runner)(x)
	return x
}}

// New returns a Run with no root and no buffers, on slices of elem.
func New(c *core.Comm, name string, kind spec.Kind, elem *layout.Type) *Run {
	var x *Run
	var spare *task.Task
	if c.Exists() { // else the call is about to be dropped
		spare = c.TakeSpare()
	}
	if spare != nil {
		x = (*Run)(spare.Steps.(*runner))
	} else {
		x, _ = runs.Get().(*Run)
	}
	x.comm, x.task.Name, x.Name, x.Kind, x.Root, x.Dst.Elem, x.Src.Elem = c, name, name, kind, spec.Everyone, elem, elem
	return x
}

// Do runs the collective to its end.
func (x *Run) Do() error {
	x.plan()
	return x.do()
}

func (x *Run) do() error { return x.comm.Tasks().Run(x.comm.PointToPoint(), x.bound()) }

// bound returns x's task, with its context, and in the communicator's order unless it has another.
func (x *Run) bound() *task.Task {
	t := &x.task
	t.Context = x.comm.Context()
	if t.Order == nil {
		t.Order = x.comm.Order()
	}
	return t
}

// Break acts as if c's next collective had ended by its context. It waits for no other rank.
func Break(c *core.Comm) { c.Tasks().Break(c.Order()) }

// Resume finishes a collective that the fast path has left at shmcoll.Published.
func Resume(c *core.Comm, name string, s *shmcoll.Short) error {
	x := New(c, name, s.Kind, s.Elem)
	x.Root, x.Op, x.Predefined, x.sharing = s.Root, s.Op, "", true
	x.Dst.Mem, x.Dst.Block, x.Src.Mem, x.Src.Block = s.Dst, s.Block, s.Src, s.Block
	x.shared.Choose(c.Group(), &x.Call)
	x.shared.Resume(&x.task)
	return c.Tasks().Resume(c.PointToPoint(), x.bound())
}

// Start begins the collective. The request's error names the call.
func (x *Run) Start() ch3.Request {
	x.nonblocking = true
	x.plan()
	return x.comm.Tasks().Start(x.comm.PointToPoint(), x.bound())
}

// Drop recycles a Run that will not be started, or has ended.
func (x *Run) Drop() {
	if len(x.steps) > 0 || len(x.borrowed) > 0 {
		x.dropSteps()
	}
	x.Dst.Drop()
	x.Src.Drop()
	x.Op, x.Varied, x.nonblocking, x.subset, x.sharing = nil, false, false, false, false
	x.kept, x.begun, x.task.Serial = false, false, 0
	c := x.comm
	x.comm, x.task.Order, x.task.Context = nil, nil, nil
	if cap(x.steps) > keptSteps || !c.Exists() || !c.KeepSpare(&x.task) {
		x.shared.Forget()
		runs.Put(x)
	}
}

func (x *Run) dropSteps() {
	for i, block := range x.borrowed {
		block.Put()
		x.borrowed[i] = nil
	}
	x.forgetSteps()
	x.borrowed, x.sendMode = x.borrowed[:0], 0
}

func (x *Run) forgetSteps() {
	for i := range x.steps {
		s := &x.steps[i]
		s.dst.Drop()
		s.src.Drop()
		s.call = nil
	}
	x.steps, x.next, x.at = x.steps[:0], 0, 0
}

// add appends a step, for the caller to fill in what its action uses.
func (x *Run) add(a action) *step {
	if len(x.steps) == cap(x.steps) {
		x.steps = append(x.steps, step{})
	} else {
		x.steps = x.steps[:len(x.steps)+1]
	}
	s := &x.steps[len(x.steps)-1]
	s.action = a
	return s
}

// borrow returns memory that lasts as long as the call.
func (x *Run) borrow(n int) []byte {
	block := scratch.Get(n)
	x.borrowed = append(x.borrowed, block)
	return block.Bytes
}

// runner is the Run as the engine sees it.
type runner Run

// Begin implements task.Steps.
func (x *runner) Begin() {
	x.begun = true
	if x.sharing {
		x.shared.Begin(&x.task, x.nonblocking)
	}
}

// Advance implements task.Steps.
func (x *runner) Advance() task.Next {
	if len(x.steps) == 0 && x.sharing { // then that is its only step
		return x.shared.Advance()
	}
	for budget := workBytes; x.next < len(x.steps) && !x.task.Failed(); {
		s := &x.steps[x.next]
		switch s.action {
		case doSend, doReceive:
			x.transfer(s)
		case doJoin:
			if x.task.Busy() {
				return task.Park
			}
		case doCopy, doCombine:
			if s.action == doCombine && x.Predefined == "" {
				return task.Work
			}
			if budget <= 0 {
				return task.Again
			}
			budget -= x.compute(s)
			if x.at < s.dst.Size() {
				continue
			}
			x.at = 0
		case doShared:
			if next := x.shared.Advance(); next != task.End {
				return next
			}
			x.shared.End()
		case doCall:
			x.next++
			s.call((*Run)(x), s) // which may replace the steps
			continue
		}
		x.next++
	}
	return task.End
}

func (x *runner) transfer(s *step) {
	var op p2p.Op
	channel, tag := x.comm.Collective(), s.kind.Tag(x.task.Serial)|int(s.second)
	if x.subset {
		channel, tag = x.comm.Subsets(), x.subsetTag
	}
	if s.action == doSend {
		op.Set(x.Name, s.rank, tag, p2p.Inner|x.sendMode)
		op.Buf.Set(&s.src)
	} else {
		op.Set(x.Name, s.rank, tag, p2p.Inner|p2p.Receive)
		op.Buf.Set(&s.dst)
	}
	x.task.Transfer(channel, &op)
}

// compute copies or combines up to workBytes, and at least one element. It returns how many.
func (x *runner) compute(s *step) (n int) {
	size := 1
	if s.action == doCombine {
		size = x.Elem().Size()
	}
	n = s.dst.Size() - x.at
	if n > workBytes {
		n = max(workBytes/size, 1) * size
	}
	if s.action == doCombine {
		x.Op.Apply(s.dst.Span()[x.at:][:n], s.src.Span()[x.at:][:n])
	} else {
		layout.Copy(&s.dst, &s.src, x.at, n)
	}
	x.at += n
	return n
}

// Work implements task.Steps.
func (x *runner) Work() {
	if len(x.steps) == 0 || x.steps[x.next].action == doShared {
		x.shared.Work()
		return
	}
	s := &x.steps[x.next]
	x.Op.Apply(s.dst.Span(), s.src.Span())
	x.next++
}

// End implements task.Steps.
func (x *runner) End(err error) error {
	x.shared.End()
	if err != nil && x.nonblocking {
		err = x.comm.Explain(x.Name, err)
	}
	if !x.kept {
		(*Run)(x).Drop()
	}
	return err
}

// Awaits implements task.Steps.
func (*runner) Awaits() int { return p2p.AnySource }

// RunningElsewhere implements task.Steps. In an exchange of messages, the ranks that share this core have work too.
func (x *runner) RunningElsewhere() bool {
	return !x.task.Busy() && x.shared.RunningElsewhere()
}
