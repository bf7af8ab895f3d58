//go:build (amd64 || arm64) && !portable

package hw

// Pause tells the core that it is in a spin loop.
func Pause()

// Own starts to fetch p's cache line for writing, and does not wait for it.
//
//go:noescape
func Own(p *byte)
