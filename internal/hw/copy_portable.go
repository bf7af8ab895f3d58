//go:build !amd64 || race || portable

package hw

// Copy is copy for memory that another core has touched or will touch next. dst
// is at least as long as src, and does not overlap it.
func Copy(dst, src []byte) { copy(dst, src) }

// Prepare is a hint that a Copy to dst will follow. Here it does nothing.
func Prepare([]byte) {}

// CanBypass reports whether Bypass is more than a copy.
func CanBypass() bool { return false }

// Bypass is Copy, in a build that has no stores that go past the caches.
func Bypass(dst, src []byte) { copy(dst, src) }
