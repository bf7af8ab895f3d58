//go:build !(amd64 || arm64) || portable

package hw

// Pause tells the core that it is in a spin loop. Here it does nothing.
func Pause() {}

// Prefetch would start to bring a line to this core.
func Prefetch(*byte) {}

// PrefetchWrite would start to take a line from the other cores.
func PrefetchWrite(*byte) {}
