//go:build !(amd64 || arm64) || portable

package hw

// Pause tells the core that it is in a spin loop. Here it does nothing.
func Pause() {}

// Own starts to fetch a cache line for writing. Here it does nothing.
func Own(*byte) {}
