//go:build !(amd64 || arm64) || portable

package hw

// Pause tells the core that it is in a spin loop. Here it does nothing.
func Pause() {}
