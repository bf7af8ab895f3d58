package shmcoll

import (
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/list"
	"github.com/nempi/nempi/mpi/internal/spec"
	"github.com/nempi/nempi/mpi/internal/task"
	"github.com/nempi/nempi/shmseg/arena"
)

const (
	// pairPiece lets the one reader of long data start while its writer goes on. Among
	// more members a piece is as long as can be, as each step may cost a turn of them all.
	pairPiece = 32 << 10

	// vacateBytes is the length past which the only reader of some data gains by hw.Vacate.
	vacateBytes = 2 << 10
)

// An algorithm says what a member does in each step of a Run.
type algorithm interface {
	// plan fills in x.step for step x.index.
	plan(x *Run)
	// write fills this member's area.
	write(x *Run, area []byte)
	// hear takes what a source has written, other than this member, unless that is to be combined.
	hear(x *Run, source int, h heading) error
	// lentBytes returns the length of what a source lends.
	lentBytes(x *Run, source int) int
	// combine follows, in a step that combines. It alone calls the Op.
	combine(x *Run)
}

// A step is what an algorithm has planned.
type step struct {
	bytes            int // that this member writes
	size             int // for its flag
	readers, sources ranks
	combines         bool
	relayed          bool // the sources have heard everyone else in the step before
	heard, others    int  // how many sources have been gone through, and how many of those were not this member
	returnedBy       int  // how many readers are known to have finished with this member's loan
	at, length       int  // which bytes of the data it is about
}

// A phase says what a Run's current step waits for.
type phase uint8

const (
	phaseQueued    phase = iota // the group's earlier collectives
	phasePlanning               // nothing
	phaseWriting                // room
	phaseListening              // its sources
	phaseCopying                // the readers of its loan, once its operands have been copied out of the group
	phaseWorking                // the program's Op
	phaseReturning              // the readers of its loan
	phaseDetached               // the program's Op, on the copies
)

// A Run is one collective's way through a Group.
type Run struct {
	group     *Group
	task      *task.Task
	call      *spec.Call
	algorithm algorithm
	inQueue   list.Node[Run]

	queued      bool // it has its place in the group
	holds       bool // which is that of the fast path, ahead of the queue
	nonblocking bool
	copies      *copies // made on first use

	what uint64 // a hash of all that the members must agree on
	sig  layout.Sig

	loan                     arena.Ref // of the slice that it would lend, or 0
	loanBytes                int
	first                    uint64 // the number of its first step
	lends, borrows, returned bool
	exchanges                bool // its members pass on results, so even a lender's steps are waited for

	piece        int  // the most bytes of a part that go in one step
	width        int  // of a reduction's blocks or shares, in members; of a scan, how many values a step combines
	longestPart  int  // of a ReduceScatter
	levels       int  // the steps that a scan takes for each piece
	leavesOut    bool // see LeftOut
	index, steps int
	phase        phase
	*step        // the group's, as only its first Run has one
}

// Each of these odd numbers spreads one count over the 64 bits of a flag's what. By
// the serial, a member that an error has put out of step takes no other collective's
// data for its own; by the step, a flag that has only been skipped is none.
const (
	perStep       = 0x9e3779b97f4a7c15
	perCollective = 0xbf58476d1ce4e5b9
	perContext    = 0x94d049bb133111eb
	perNumber     = 0xd6e8feb86659fd93
)

func identity(kind spec.Kind, root int) uint64 { return uint64(root+1)<<8 | uint64(kind) }

func mix(what uint64, number int) uint64 { return (what ^ what>>29 + uint64(number)) * perNumber }

func (g *Group) salt(serial uint64) uint64 {
	return serial*perCollective + g.channel.Context()*perContext
}

// agreeOn adds to what the members must agree on.
func (x *Run) agreeOn(number int) { x.what = mix(x.what, number) }

// Choose prepares x for a call, and reports whether g, which may be nil, is the
// faster way for it. Every member gets the same answer. It needs no lock.
func (x *Run) Choose(g *Group, call *spec.Call) bool {
	if g == nil {
		return false
	}
	x.group, x.call, x.sig, x.steps, x.leavesOut = g, call, call.Elem().Sig(), 1, false
	x.loan, x.lends, x.returned, x.exchanges = 0, false, false, false
	x.step, x.what = &g.current, identity(call.Kind, call.Root)
	switch call.Kind {
	case spec.Barrier, spec.Exchange, spec.Reduce, spec.Allreduce:
		return x.chooseReduction()
	case spec.ReduceScatter:
		return x.chooseReduceScatter()
	case spec.Scan, spec.Exscan:
		return x.chooseScan()
	}
	return x.chooseMove()
}

// inPieces has x take a step for every piece of that many bytes, or of fewer, and reports
// whether its group has the room to stream them, if they are several.
func (x *Run) inPieces(bytes, piece int) bool {
	if len(x.group.members) == 2 {
		piece = min(piece, pairPiece)
	}
	if bytes > piece && x.call.Op != nil {
		piece = x.elements(piece)
	}
	x.piece = piece
	if bytes <= piece {
		return true
	}
	if piece == 0 || !x.group.Streams() {
		return false
	}
	x.steps = ceilDiv(bytes, piece)
	return true
}

// Streams reports whether the group has room to move long data in steps.
func (g *Group) Streams() bool { return g.room >= wideBytes }

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// cut returns the part of mem that starts at at and is n long, as far as there is one.
func cut(mem []byte, at, n int) []byte { return mem[min(at, len(mem)):min(at+n, len(mem))] }

// Begin queues x behind its group's other collectives. It must then be advanced
// by t, and ended.
func (x *Run) Begin(t *task.Task, nonblocking bool) {
	x.queued, x.nonblocking = true, nonblocking
	x.task, x.index, x.phase, x.inQueue.Owner = t, 0, phaseQueued, x
	x.what += x.group.salt(t.Serial)
	x.group.queue.Push(&x.inQueue)
}

// Advance takes one step, as far as it can.
func (x *Run) Advance() task.Next {
	g := x.group
	switch x.phase {
	case phaseQueued:
		if g.held || g.queue.First() != x {
			return task.Park
		}
		x.first = g.step + 1
		fallthrough
	case phasePlanning:
		*x.step, x.phase = step{}, phaseWriting
		x.algorithm.plan(x)
		if x.loan != 0 && x.index == 0 {
			x.weighLoan()
		}
		fallthrough
	case phaseWriting:
		bytes, marks := x.bytes, uint32(0)
		if x.loan != 0 && !x.exchanges {
			bytes = 0
		}
		f, area := g.reserve(bytes)
		if f == nil {
			if !g.waitHasLasted() {
				return task.Watch
			}
			return x.awaitStep(*g.readersOf(g.unread), g.unread+1)
		}
		if bytes > 0 {
			x.algorithm.write(x, area)
		}
		if x.loan != 0 {
			marks = x.nameLoan(f)
		}
		g.publish(f, x.what, uint64(x.sig), x.size, marks, &x.readers)
		x.phase = phaseListening
		if x.call.Kind >= spec.Gather {
			x.copyOwn()
		}
		fallthrough
	case phaseListening:
		if next := x.listen(); next != task.Again {
			return next
		}
		switch {
		case !x.combines:
		case x.call.Predefined != "":
			x.algorithm.combine(x)
		case x.nonblocking && x.index+1 == x.steps:
			x.copyOperands()
		default:
			x.phase = phaseWorking
			return task.Work
		}
	case phaseDetached:
		return task.End
	}
	if x.lends || x.borrows {
		if next := x.endLoanStep(); next != task.Again {
			return next
		}
	}
	if x.phase == phaseCopying {
		x.leave()
		x.phase = phaseDetached
		return task.Work
	}
	x.index, x.phase = x.index+1, phasePlanning
	if x.index < x.steps {
		return task.Again
	}
	return task.End
}

// listen hears the sources that have published the step. It returns Again once that is all of them.
func (x *Run) listen() task.Next {
	g := x.group
	for ; x.heard < x.sources.count; x.heard++ {
		source := x.sources.at(x.heard)
		if source == g.rank {
			continue
		}
		if x.borrows && !x.exchanges && g.loans[source].data != nil { // all that it has was there in the first step
			x.task.Fail(x.algorithm.hear(x, source, g.loans[source].heading))
			continue
		}
		m := &g.members[source]
		f := g.flag(m, g.step)
		if f.step.Load() < g.step && g.waitsFor(m, g.step) { // pairs with the Store in raise
			if !g.waitHasLasted() {
				return task.Watch
			}
			return x.awaitStep(x.sources.from(x.heard), g.step)
		}
		if f.what != x.what+g.step*perStep {
			if x.index == 0 { // then the members may not agree on how many follow
				x.steps = 1
			}
			x.task.Fail(task.Disagreement(source))
			return task.End
		}
		var err error
		if f.at&lends != 0 {
			err = x.borrow(source, f)
		}
		if err == nil {
			err = x.algorithm.hear(x, source, f.heading())
		}
		if err != nil {
			x.task.Fail(err)
			return task.End
		}
		x.others++
	}
	if x.others == len(g.members)-1 {
		g.released = g.step - 1
	} else if x.relayed {
		g.released = max(g.released, g.step-2)
	}
	return task.Again
}

// copyOperands lets x leave its group before the program's Op, which may block while the program starts other collectives.
func (x *Run) copyOperands() {
	if x.copies == nil {
		x.copies = new(copies)
	}
	x.phase = phaseCopying
	x.algorithm.combine(x)
}

// Work combines with the program's Op. It needs no lock: until this member
// publishes again, the areas stay as they are, and no other Run has the group.
func (x *Run) Work() {
	if x.queued {
		x.algorithm.combine(x)
	} else {
		x.copies.combine()
	}
}

// RunningElsewhere is as in progress.Goal.
func (x *Run) RunningElsewhere() bool {
	return x.queued && x.phase == phaseListening && x.group.runningElsewhere(x.readers, x.sources)
}

// End gives the group to the next collective, whether or not x has finished. It may be called again.
func (x *Run) End() {
	if x.queued {
		x.leave()
	}
	if x.copies != nil { // a lender that fails may have taken them, and not yet left
		x.copies.drop()
	}
}

func (x *Run) leave() {
	g := x.group
	// One that has failed skips its other steps, so those that listen to it fail too. It
	// stays in step with them, unless they have disagreed on how many there are.
	switch left := x.steps - x.index; {
	case left == 0 || x.task.Halted(): // then the others learn why, and no collective follows
	case x.phase > phaseWriting:
		g.skip(left - 1)
	case x.phase != phaseQueued:
		g.skip(left)
	}
	if x.task.Failed() && x.phase != phaseQueued {
		x.recall()
	}
	x.queued = false
	if x.holds {
		x.holds = false
		g.letGo()
		return
	}
	g.queue.Remove(&x.inQueue)
	g.passOn()
}

// letGo ends the fast path's hold on the group.
func (g *Group) letGo() {
	g.held = false
	if g.closed || !g.queue.Empty() {
		g.passOn()
	}
}

// passOn gives the group to its next collective, or its slot back.
func (g *Group) passOn() {
	if next := g.queue.First(); next != nil {
		next.task.Wake()
	} else {
		g.retireIfIdle()
	}
}

// Forget lets go of the group, once x has ended.
func (x *Run) Forget() { x.group, x.step = nil, nil }
