package shmcoll

import "github.com/nempi/nempi/mpi/internal/task"

// This file ends a wait for a member that has freed the communicator, or is in Finalize.

// A wait asks whether its members are absent once in looksPerInquiry looks, and before it sleeps.
// So a brief wait never asks, and a rank that is too busy to sleep still does.
const looksPerInquiry = 256

func (g *Group) hasLeft(m *member) bool {
	return g.status(m).left.Load() > m.proposed // pairs with the Store in Table.leave
}

func (g *Group) othersHaveLeft() bool {
	for i := range g.members {
		if i != g.rank && !g.hasLeft(&g.members[i]) {
			return false
		}
	}
	return true
}

// waitHasLasted follows a look that has found some members not done. It reports whether it is
// time to ask whether they are absent.
func (g *Group) waitHasLasted() bool {
	g.looks++
	return g.looks%looksPerInquiry == 0 || g.bell.Armed()
}

// awaitStep is await for members that are to publish a step.
func (x *Run) awaitStep(awaited ranks, step uint64) task.Next {
	g := x.group
	return x.await(awaited, func(m *member) bool { return g.flag(m, step).step.Load() >= step })
}

// await halts the collective if one of some members will never be done.
func (x *Run) await(awaited ranks, done func(*member) bool) task.Next {
	g := x.group
	for i := range awaited.count {
		rank := awaited.at(i)
		m := &g.members[rank]
		if rank == g.rank || done(m) {
			continue
		}
		// It may have done its part since the last look, or have gone because the communicator is broken.
		departed := x.task.Departed(rank) != nil
		if (departed || g.hasLeft(m)) && !done(m) && !g.tasks.ExpectsNotice() {
			x.task.HaltForAbsent(rank, !departed)
			return task.End
		}
	}
	return task.Watch
}
