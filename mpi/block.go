package mpi

// Block divides n items into parts consecutive blocks, and returns block i: the items
// from lo up to, but not including, hi. Lengths differ by at most one, and the longer
// blocks come first. MPI has no such call; it is the usual way to fill in the counts and
// displacements of MPI_Scatterv. A rank's share of a slice is
//
//	lo, hi := mpi.Block(len(all), c.Size(), c.Rank())
//	mine := all[lo:hi]
//
// With more parts than items, the last blocks are empty: n, n. If n is negative, or
// there is no block i, the result is 0, 0.
func Block(n, parts, i int) (lo, hi int) {
	if n < 0 || i < 0 || i >= parts {
		return 0, 0
	}
	short, longParts := n/parts, n%parts
	return i*short + min(i, longParts), (i+1)*short + min(i+1, longParts)
}

// BlockOf returns the number of the [Block] that holds the item at index. It is
// [Undefined] (MPI_UNDEFINED) if index is not from 0 to n-1, or parts is not positive.
func BlockOf(n, parts, index int) int {
	if index < 0 || index >= n || parts <= 0 {
		return Undefined
	}
	short, longParts := n/parts, n%parts
	inLongParts := longParts*short + longParts
	if index < inLongParts {
		return index / (short + 1)
	}
	return longParts + (index-inLongParts)/short
}
