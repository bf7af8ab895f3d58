package hostfile

import (
	"fmt"

	"github.com/nempi/nempi/internal/job"
)

// MaxSlots is the most ranks that a host can have.
const MaxSlots = job.MaxNeighbours

// A Host is a machine, and its share of a job.
type Host struct {
	Name    string // in lower case, or an address in its shortest form
	Written string // the name as the user first spelled it
	Slots   int    // the ranks that it takes in each round
	Limit   int    // the most that it takes in all: max_slots, or else MaxSlots
}

// A List is distinct hosts, in the order in which they take ranks.
type List []Host

// Slots returns the slots of all the hosts.
func (l List) Slots() int {
	n := 0
	for _, h := range l {
		n += h.Slots
	}
	return n
}

// Place returns the index in l of each rank's host. Ranks fill the slots of one
// host after another, and then go round again, as under Hydra. l must not be empty.
func (l List) Place(ranks int) ([]int, error) {
	var places []int
	for round := 0; len(places) < ranks; round++ {
		for i, h := range l {
			n := min(h.Slots, ranks-len(places))
			if n > 0 && round*h.Slots+n > h.Limit {
				return nil, fmt.Errorf("cannot run %d ranks: %s takes at most %d", ranks, h.Name, h.Limit)
			}
			for range n {
				places = append(places, i)
			}
		}
	}
	return places, nil
}
