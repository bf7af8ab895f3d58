package shmcoll

import (
	"fmt"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/race"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/mpi/internal/spec"
	"github.com/nempi/nempi/mpi/internal/task"
)

// A member whose slice lies in an arena lends it: it names the slice in the collective's
// first step, and writes none of it to its slot. The steps stay as they are, so each member
// decides by itself. Its readers borrow the slice, and say when they have finished; until then
// the lender's call does not end. One that fails cannot wait for that, and recalls its loan. So a reader
// looks for a recall after it has read, and before it publishes or returns anything that depends on that.

// A loan saves a copy, and costs its lender a wait. It also leaves the slice's lines in the
// readers' caches, where on a Zen the program is slow to rewrite them. A slot's lines do not
// have that cost if they have only one reader, which vacates them.
const (
	// leastCommonLoan is for a slice that several members read all of, so that a slot has no such advantage.
	leastCommonLoan = 128 << 10

	// leastLoan is for one whose every byte has one reader. From here the collective's buffers outgrow a core's own cache.
	leastLoan = 512 << 10
)

// lends is set in the at of a flag that has a loan.
const lends = 1 << 31

// A loan is a member's slice, as a reader has it. Without data it is none.
type loan struct {
	data    []byte
	heading heading // of the first step
}

// lendIfLong lends mem, if it has at least so many bytes and lies in an arena.
func (x *Run) lendIfLong(mem []byte, least int) {
	if len(mem) >= least {
		x.loan, x.loanBytes = x.group.heap.Locate(mem), len(mem)
	}
}

// lendOperand lends a reduction's src, unless dst overwrites what others read: all but the bytes from lo up to hi.
func (x *Run) lendOperand(least, lo, hi int) {
	if dst, src := x.call.Dst.Mem, x.call.Src.Mem; len(src) >= least && !layout.Overlap(dst, src[:lo]) && !layout.Overlap(dst, src[hi:]) {
		x.lendIfLong(src, least)
	}
}

// weighLoan comes after the first step is planned. It withholds the loan if the program has lately run faster without one.
func (x *Run) weighLoan() {
	g := x.group
	follows := len(g.members) == 2 && x.exchanges && g.rank == 1 // in answers, either's choice holds for both
	if x.readers.count == 0 || follows {
		return
	}
	if g.choosers == nil {
		g.choosers = map[spec.Kind]*lmt.LoanChooser{}
	}
	if g.choosers[x.call.Kind] == nil {
		g.choosers[x.call.Kind] = new(lmt.LoanChooser)
	}
	if !g.choosers[x.call.Kind].InPlace(x.loanBytes, hw.Now()) {
		x.loan = 0
	}
}

// nameLoan puts the loan in the flag of the first step, if anybody reads that, and returns its marks.
func (x *Run) nameLoan(f *flag) (marks uint32) {
	if x.index > 0 || x.readers.count == 0 {
		return 0
	}
	x.lends, f.loan = true, x.loan
	return lends
}

// borrow takes up a source's loan.
func (x *Run) borrow(source int, f *flag) error {
	g := x.group
	data, err := g.heap.Resolve(f.loan, x.algorithm.lentBytes(x, source))
	if err != nil {
		return fmt.Errorf("cannot read the slice of rank %d: %w", source, err)
	}
	if g.loans == nil {
		g.loans = make([]loan, len(g.members))
	}
	g.loans[source], x.borrows = loan{data, f.heading()}, true
	return nil
}

// loanOf returns the slice that a source has lent, or nil.
func (x *Run) loanOf(source int) []byte {
	if !x.borrows {
		return nil
	}
	return x.group.loans[source].data
}

// lent returns a piece of a loan, to be read.
func lent(piece []byte) []byte {
	if race.Enabled {
		return unseenCopy(piece)
	}
	return piece
}

// unseenCopy keeps the race detector from reporting a read that overlaps a recall, and is then thrown away.
//
//go:norace
//go:noinline
func unseenCopy(piece []byte) []byte {
	copied := make([]byte, len(piece))
	for i := range copied { // the runtime reports a copy's reads, even here
		copied[i] = piece[i]
	}
	return copied
}

// endLoanStep ends a step of a collective that lends or borrows. It returns Again once the collective may go on.
func (x *Run) endLoanStep() task.Next {
	g := x.group
	if x.phase != phaseCopying {
		x.phase = phaseReturning
	}
	if lender := x.recaller(); lender >= 0 {
		if g.tasks.ExpectsNotice() { // which says why
			return task.Watch
		}
		x.task.Fail(errs.New(errs.Aborted, "the collective failed on rank %d, while this one was reading its slice", lender))
		return task.End
	}
	if x.index+1 < x.steps {
		return task.Again
	}
	if !x.returned {
		x.giveBack()
	}
	// A member that has taken this for another collective borrows nothing, but goes on to the next.
	done := func(m *member) bool {
		return g.status(m).returned.Load() >= x.first || g.flag(m, g.step+1).step.Load() > g.step // pairs with the Store in giveBack
	}
	for ; x.lends && x.returnedBy < x.readers.count; x.returnedBy++ {
		reader := x.readers.at(x.returnedBy)
		if m := &g.members[reader]; reader != g.rank && !done(m) && (!g.wantsWaking(m) || !done(m)) {
			if !g.waitHasLasted() {
				return task.Watch
			}
			return x.await(x.readers.from(x.returnedBy), done)
		}
	}
	return task.Again
}

// recaller returns a member that has recalled what this one has read, or -1.
func (x *Run) recaller() int {
	if !x.borrows {
		return -1
	}
	g := x.group
	g.fence.Add(1) // no read of a loan may come after the Loads below
	for rank := range g.loans {
		if g.loans[rank].data != nil && g.status(&g.members[rank]).recalled.Load() >= x.first {
			return rank
		}
	}
	return -1
}

// giveBack says that this member will read no more of the loans so far.
func (x *Run) giveBack() {
	g := x.group
	x.forgetLoans()
	x.returned = true
	g.status(&g.members[g.rank]).returned.Store(g.step)
	if g.wakeList.filled.Load() != 0 { // pairs with the Store in add
		g.table.wake()
	}
}

func (x *Run) forgetLoans() {
	if x.borrows {
		clear(x.group.loans)
	}
	x.borrows = false
}

// recall ends the loans of a collective that has failed.
func (x *Run) recall() {
	if g := x.group; x.lends {
		g.status(&g.members[g.rank]).recalled.Store(x.first) // pairs with the Load in recaller
		g.fence.Add(1)                                       // no write of the program's may come before that
	}
	x.giveBack()
}
