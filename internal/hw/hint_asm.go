//go:build (amd64 || arm64) && !portable

package hw

// Pause tells the core that it is in a spin loop.
func Pause()

// PrefetchToWrite starts to bring a line into this core's cache, and out of the others'.
//
//go:noescape
func PrefetchToWrite(line *byte)
