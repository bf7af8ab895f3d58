package mpi

// Block divides n things among parts parts, and returns part i: the things from
// lo up to, but not including, hi. Lengths differ by at most one, and the longer
// come first. MPI has no such call; it is the usual way to fill in the counts
// and displacements of MPI_Scatterv.
//
// With more parts than things, the last parts are empty and lie at n. If n is
// negative, or there is no part i, the result is 0, 0.
func Block(n, parts, i int) (lo, hi int) {
	if n < 0 || i < 0 || i >= parts {
		return 0, 0
	}
	short, longParts := n/parts, n%parts
	return i*short + min(i, longParts), (i+1)*short + min(i+1, longParts)
}

// BlockOf returns the part whose [Block] holds index. It is Undefined
// (MPI_UNDEFINED) if index is not from 0 to n-1, or parts is not positive.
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
