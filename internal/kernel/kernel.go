// Package kernel holds the vector loops of the reduction operations, since the
// compiler makes none. [Apply] does as much of a slice as fills whole vectors,
// and leaves the rest to the caller's plain loop, which is the portable twin:
// where there are no kernels, that loop does it all, and gets the same bits.
//
// Race builds have no kernels, because the detector cannot see into them.
package kernel

// An Op is what a kernel does to each pair of elements.
type Op uint8

// The operations mean what Go's +, min, max, &, | and ^ do. And and Or also take bools.
const (
	Sum Op = iota
	Min
	Max
	And
	Or
	Xor
	ops
)

// Least is the number of elements from which [Apply] repays its call.
const Least = 32
