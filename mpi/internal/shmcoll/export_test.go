package shmcoll

import "github.com/nempi/nempi/shmseg/arena"

// SpoilLoan changes what this member has lent in the collective that is taking its steps.
func (g *Group) SpoilLoan(spoil func(arena.Ref) arena.Ref) {
	g.tasks.Lock()
	defer g.tasks.Unlock()
	f := g.flag(&g.members[g.rank], g.queue.First().first)
	f.loan = spoil(f.loan)
}

// These are in bytes.
const LeastLoan, LeastCommonLoan = leastLoan, leastCommonLoan
