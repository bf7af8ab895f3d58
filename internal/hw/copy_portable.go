//go:build !amd64 || race || portable

package hw

import "github.com/nempi/nempi/internal/race"

// Copy is copy for memory that another core has touched or will touch next. dst
// is at least as long as src, and does not overlap it.
func Copy(dst, src []byte) { copy(dst, src) }

// CanBypass reports whether Bypass is more than a copy.
func CanBypass() bool { return false }

// Bypass is Copy, in a build that has no stores that go past the caches.
func Bypass(dst, src []byte) { copy(dst, src) }

// Vacate spoils mem, which this core has just read and another will write next.
// Here that gains nothing, and is done only to show the race detector the write.
func Vacate(mem []byte) {
	if race.Enabled && len(mem) > 0 {
		mem[0] = 0
	}
}

// Drain is Copy and then Vacate of src.
func Drain(dst, src []byte) {
	Copy(dst, src)
	Vacate(src)
}
