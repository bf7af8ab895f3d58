//go:build !(amd64 || arm64) || portable

package hw

// Pause tells the core that it is in a spin loop. Here it does nothing.
func Pause() {}

// PrefetchToWrite starts to bring a line into this core's cache. Here it does nothing.
func PrefetchToWrite(*byte) {}
