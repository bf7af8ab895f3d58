package main

import "github.com/nempi/nempi/mpi"

// A matrix is one rank's rows of a system, and the vector that they multiply.
type matrix struct {
	rows       []int   // their numbers in the system
	neighbours [][]int // of each row, as indices into operand

	// operand has an element for each of rows. After those come the ghosts: copies
	// of the other ranks' elements that these rows need. halo updates them.
	operand []float64
	halo    *mpi.Persistent
}

// distribute returns this rank's part of s. It is collective.
func distribute(world *mpi.Comm, s *system) (*matrix, error) {
	var a matrix
	index := map[int]int{} // from a row's number to its place in operand
	for row, owner := range s.owners {
		if owner == world.Rank() {
			index[row] = len(a.rows)
			a.rows = append(a.rows, row)
		}
	}
	indices := func(rows []int) []int {
		places := make([]int, len(rows))
		for i, row := range rows {
			places[i] = index[row]
		}
		return places
	}

	// A neighbour that has no place yet is another rank's, and becomes a ghost.
	ghosts := map[int][]int{} // by owner
	for _, row := range a.rows {
		for _, other := range s.neighbours[row] {
			if _, placed := index[other]; !placed {
				index[other] = len(index)
				ghosts[s.owners[other]] = append(ghosts[s.owners[other]], other)
			}
		}
		a.neighbours = append(a.neighbours, indices(s.neighbours[row]))
	}
	a.operand = make([]float64, len(index))

	// Tell each owner which of its rows this rank needs, and learn who needs this rank's.
	wanted, err := mpi.Exchange(world, ghosts)
	if err != nil {
		return nil, err
	}
	edges := func(rowsByRank map[int][]int) (all []mpi.Edge) {
		for rank, rows := range rowsByRank {
			all = append(all, mpi.Edge{Rank: rank, View: mpi.Picked(a.operand, indices(rows))})
		}
		return all
	}
	a.halo, err = world.Halo(edges(ghosts), edges(wanted))
	return &a, err
}

// multiply sets dst to this rank's elements of the matrix times operand.
func (a *matrix) multiply(dst []float64) error {
	// The diagonal needs no ghosts, so it is done while they travel.
	update := a.halo.Start()
	for i, others := range a.neighbours {
		dst[i] = diagonal(others) * a.operand[i]
	}
	if _, err := update.Wait(); err != nil {
		return err
	}
	for i, others := range a.neighbours {
		for _, j := range others {
			dst[i] -= a.operand[j]
		}
	}
	return nil
}
