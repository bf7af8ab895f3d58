package shmcoll

import "github.com/nempi/nempi/shmseg/arena"

// SpoilOffer changes what this member has lent in the collective that is taking its steps.
func (g *Group) SpoilOffer(spoil func(arena.Ref) arena.Ref) {
	g.tasks.Lock()
	defer g.tasks.Unlock()
	f := g.flag(&g.members[g.rank], g.queue.First().first)
	f.offer = spoil(f.offer)
}

// These are in bytes.
const LeastLoan, LeastCommonLoan = leastLoan, leastCommonLoan
