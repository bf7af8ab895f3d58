//go:build (amd64 || arm64) && !portable

package hw

// Pause tells the core that it is in a spin loop.
func Pause()

// Prefetch starts to bring the line at p to this core.
//
//go:noescape
func Prefetch(p *byte)

// PrefetchWrite starts to take the line at p from the other cores.
//
//go:noescape
func PrefetchWrite(p *byte)
