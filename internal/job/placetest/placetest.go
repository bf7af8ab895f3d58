// Package placetest makes the places of a job whose ranks all live in a test.
package placetest

import "github.com/nempi/nempi/internal/job"

// Place returns a rank's place among size ranks of one host.
func Place(rank, size int) *job.Place {
	p := &job.Place{Rank: rank, Size: size, MachineRanks: size, Cores: 2, InProcess: true}
	for neighbour := range size {
		p.Neighbours = append(p.Neighbours, neighbour)
	}
	return p
}
