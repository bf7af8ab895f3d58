package shmcoll

import (
	"errors"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/list"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// An algorithm says what a member does in each step of a Run.
type algorithm interface {
	// plan fills in x.step for step x.index.
	plan(x *Run)
	// write fills this member's area.
	write(x *Run, area []byte)
	// read uses the sources' areas. It alone calls the Op.
	read(x *Run) error
}

// A step is what an algorithm has planned.
type step struct {
	bytes            int // that this member writes
	size             int // for its flag
	readers, sources ranks
	combines         bool // read calls the Op
	at, length       int  // which bytes of the data it is about
}

// A phase says what a Run's current step waits for.
type phase uint8

const (
	phaseQueued    phase = iota // the group's earlier collectives
	phasePlanning               // nothing
	phaseWriting                // room
	phaseListening              // its sources
	phaseWorking                // the program's Op
)

// A Run is one collective's way through a Group.
type Run struct {
	group     *Group
	task      *ch3.Task
	call      *spec.Call
	algorithm algorithm
	inQueue   list.Node[Run]

	what uint64 // a hash of all that the members must agree on
	sig  layout.Sig

	piece        int // the most bytes of a part that go in one step
	width        int // its algorithm says of what
	levels       int // the steps that a scan takes for each piece
	index, steps int
	phase        phase
	step
	unheard ranks
	areas   [2][]byte // this member's in the last two steps, where the other answers
}

// Each of these odd numbers spreads one count over the 64 bits of a flag's what. By
// the serial, a member that an error has put out of step takes no other collective's
// data for its own; by the step, a flag that Close has only renumbered is none.
const (
	perStep       = 0x9e3779b97f4a7c15
	perCollective = 0xbf58476d1ce4e5b9
	perContext    = 0x94d049bb133111eb
	perNumber     = 0xd6e8feb86659fd93
)

// agreeOn adds to what the members must agree on.
func (x *Run) agreeOn(number int) { x.what = (x.what ^ x.what>>29 + uint64(number)) * perNumber }

// Choose prepares x for a call, and reports whether g, which may be nil, is the
// faster way for it. Every member gets the same answer. It needs no lock.
func (x *Run) Choose(g *Group, call *spec.Call) bool {
	if g == nil {
		return false
	}
	x.group, x.call, x.sig, x.steps = g, call, call.Elem().Sig(), 1
	x.what = uint64(call.Root+1)<<8 | uint64(call.Kind)
	switch call.Kind {
	case spec.Barrier, spec.Reduce, spec.Allreduce:
		return x.chooseReduction()
	case spec.ReduceScatter:
		return x.chooseReduceScatter()
	case spec.Scan, spec.Exscan:
		return x.chooseScan()
	case spec.Exchange:
		return false
	}
	return x.chooseMove()
}

// inPieces has x take a step for every piece of that many bytes, and reports
// whether its group has the room to stream them, if they are several.
func (x *Run) inPieces(bytes, piece int) bool {
	if x.piece = piece; bytes <= piece {
		return true
	}
	if piece <= 0 || !x.group.Streams() {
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
// by task, and ended. serial counts the communicator's collectives.
func (x *Run) Begin(task *ch3.Task, serial uint64) {
	x.task, x.index, x.phase, x.inQueue.Owner = task, 0, phaseQueued, x
	x.what += serial*perCollective + x.group.channel.Context()*perContext
	x.group.queue.Push(&x.inQueue)
}

// Advance takes one step, as far as it can.
func (x *Run) Advance() ch3.Next {
	g := x.group
	switch x.phase {
	case phaseQueued:
		if g.queue.First() != x {
			return ch3.Park
		}
		fallthrough
	case phasePlanning:
		x.step, x.phase = step{}, phaseWriting
		x.algorithm.plan(x)
		fallthrough
	case phaseWriting:
		f, area := g.reserve(x.bytes)
		if f == nil {
			return ch3.Watch
		}
		x.algorithm.write(x, area)
		g.publish(f, x.what, uint64(x.sig), x.size, x.readers)
		x.unheard, x.phase = x.sources, phaseListening
		x.copyOwn()
		fallthrough
	case phaseListening:
		if !g.arrived(&x.unheard, g.step) {
			return ch3.Watch
		}
		err := x.checkSources()
		if err == nil && x.combines && x.call.Predefined == "" {
			x.phase = phaseWorking
			return ch3.Work
		}
		if err == nil {
			err = x.algorithm.read(x)
		}
		if err != nil {
			x.task.Fail(err)
			return ch3.End
		}
	}
	x.index, x.phase = x.index+1, phasePlanning
	if x.index < x.steps {
		return ch3.Again
	}
	return ch3.End
}

// Work is the read of a step that calls the program's Op. It needs no lock: until
// this member publishes again, the areas stay as they are, and no other Run has the group.
func (x *Run) Work() { _ = x.algorithm.read(x) } // only moves can fail

// checkSources returns an error unless all that this member listens to are in the same collective.
func (x *Run) checkSources() error {
	g := x.group
	for i := range int(x.sources.count) {
		source := x.sources.at(i)
		if source == g.rank {
			continue
		}
		f := g.flag(source, g.step)
		if f.what != x.what+g.step*perStep {
			return ch3.Disagreement(source)
		}
		if sig := layout.Sig(f.sig); x.call.Op != nil && sig != x.sig {
			if err := spec.Match(source, sig, x.call.Elem(), len(x.call.Src.Mem)); err != nil {
				return err
			}
		}
	}
	if int(x.sources.count) == len(g.members) {
		g.heardEveryone()
	}
	return nil
}

// RunningElsewhere is as in progress.Goal.
func (x *Run) RunningElsewhere() bool { return x.group.runningElsewhere() }

// End gives the group to the next collective. err is why x has not finished, if it has not.
func (x *Run) End(err error) {
	g := x.group
	if err != nil && errors.Is(err, ch3.ErrPanicked) && x.index+1 < x.steps {
		// The others wait for the next step. They get an error there, and so stay in step.
		if f, _ := g.reserve(0); f != nil {
			g.publish(f, ^x.what, 0, 0, x.readers)
		}
	}
	first := g.queue.First() == x
	g.queue.Remove(&x.inQueue)
	x.group = nil
	if next := g.queue.First(); next == nil {
		g.retireIfIdle()
	} else if first {
		next.task.Wake()
	}
}
