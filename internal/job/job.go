// Package job describes one rank's place in a job. Every part of the engine
// is constructed from a Place, so a program, which cannot import this package, cannot
// make one. It also reads the NEMPI_ variables (settings.go).
package job

import "slices"

// MaxNeighbours is the most ranks that may share one host. It sizes the
// bitmaps in shared memory.
const MaxNeighbours = 4096

// A Place is what a rank knows of its job once start-up has met the others.
// It never changes afterwards.
type Place struct {
	Rank, Size int

	// Neighbours are the ranks that share this one's segment, itself
	// included, in ascending order. A rank's index here is its local rank.
	Neighbours []int

	// Hosts gives the index of each rank's host, counted from 0 in the order of
	// the hosts' lowest ranks. It is nil when all ranks share one segment. Under
	// NEMPI_TRANSPORT=tcp each rank is a host of its own.
	Hosts []int

	// MachineRanks is how many ranks share this one's machine, and so its cores. It is
	// more than the neighbours where they use TCP all the same.
	MachineRanks int

	// Cores is how many of the machine's ranks can run at once.
	Cores int

	// InProcess is set when the ranks are goroutines of one process.
	InProcess bool

	Settings Settings
}

// LocalRank returns rank's index among the neighbours, and whether it is one.
func (p *Place) LocalRank(rank int) (int, bool) {
	return slices.BinarySearch(p.Neighbours, rank)
}

// OwnLocalRank returns this rank's index among the neighbours.
func (p *Place) OwnLocalRank() int {
	local, _ := p.LocalRank(p.Rank)
	return local
}
