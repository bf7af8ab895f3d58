//go:build !portable

package hw

// Ticks reads a counter that rises one to a few times a nanosecond, at a
// fraction of the cost of Now. Compare the two to learn its rate. The counters
// of two cores may differ a little.
func Ticks() int64
