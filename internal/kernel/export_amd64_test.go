//go:build !portable && !race

package kernel

import "testing"

// UseNarrowVectors has the rest of a test run as on a processor without AVX-512, and reports whether that is a change.
func UseNarrowVectors(t *testing.T) bool {
	was := wide
	wide = false
	t.Cleanup(func() { wide = was })
	return was
}
