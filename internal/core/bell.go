package core

import "github.com/nempi/nempi/shmseg"

// Bell returns the bell of a rank of the job, which must be a neighbour. Ring it
// after changing shared memory that the rank may await.
func (w *World) Bell(rank int) shmseg.Bell {
	seat, _ := w.place.Seat(rank)
	return w.boards.Bell(seat)
}
