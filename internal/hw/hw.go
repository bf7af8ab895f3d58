// Package hw holds the few processor hints that Go does not provide, the copy
// between cores, and the clock that the engine times itself by.
package hw

import "time"

const (
	// Line is the size of a cache line.
	Line = 64

	// Apart is the distance between words that different cores write:
	// processors fetch lines in adjacent pairs.
	Apart = 2 * Line
)

var epoch = time.Now()

// Now reads the monotonic clock alone, at half the cost of time.Now.
func Now() time.Duration { return time.Since(epoch) }
