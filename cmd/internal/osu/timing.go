package osu

import (
	"time"

	"github.com/nempi/nempi/mpi"
)

// loops are the numbers of rounds at one size.
type loops struct{ warmup, timed int }

// A pace says where a benchmark's namesake puts its barriers and reads its clock.
// At short sizes both show in the figures.
type pace struct {
	barriers int  // untimed, before each round
	together bool // the clock is read around all the timed rounds, and not around each
}

// run returns the time that the timed rounds take. They follow the warm-up without a pause.
func (p pace) run(n loops, round, barrier func() error, clock func() time.Duration) (spent time.Duration, err error) {
	first, last := n.warmup, n.warmup+n.timed-1
	for i := range last + 1 {
		for range p.barriers {
			if err := barrier(); err != nil {
				return 0, err
			}
		}
		if i == first || i > first && !p.together {
			spent -= clock()
		}
		if err := round(); err != nil {
			return 0, err
		}
		if i == last || i >= first && !p.together {
			spent += clock()
		}
	}
	return spent, nil
}

// measure returns the mean seconds in a round, for each rank that leads.
func (b Benchmark) measure(t *trial, n loops) ([]float64, error) {
	clock := func() time.Duration { return 0 }
	if t.leads {
		epoch := time.Now() // Since reads one clock, where Now reads two
		clock = func() time.Duration { return time.Since(epoch) }
	}
	if err := t.comm.Barrier(); err != nil {
		return nil, err
	}
	spent, err := b.pace.run(n, func() error { return b.round(t) }, t.comm.Barrier, clock)
	if err != nil {
		return nil, err
	}
	all, err := mpi.AllgatherValue(t.comm, spent.Seconds()/float64(n.timed))
	if err != nil {
		return nil, err
	}
	return all[:t.leaders], nil
}
