//go:build amd64 && !race && !portable

package hw

import (
	"math"
	"unsafe"

	"golang.org/x/sys/cpu"
)

const (
	zen3, zen5 = 0x19, 0x1a // AMD's families; Zen 4 shares the first

	// loopBytes is what the vector loops move in one round.
	loopBytes = 2 * Line

	// prepareFrom is the least length that Prepare helps: the stores of a shorter
	// copy all wait at once.
	prepareFrom = 2 << 10
)

// amdFamily is 0 on another maker's processor.
var amdFamily = func() uint32 {
	const amd = 0x68747541 // "Auth" of AuthenticAMD
	if _, vendor, _ := cpuid(0); vendor != amd {
		return 0
	}
	signature, _, _ := cpuid(1)
	return signature>>8&0xf + signature>>20&0xff
}()

// tunedFrom is the least length for which Copy has something faster than copy,
// when one end's lines are in another core's cache. On Zen 5 REP MOVSB writes
// whole lines without first reading them, and takes 0.6 of the time. On Zen 3
// it does read them, and a loop that asks for them early takes 0.9. On the
// Xeons measured REP MOVSB is slower, and Zens before 5 crawl at some alignments.
var tunedFrom = func() int {
	switch {
	case amdFamily >= zen5:
		return 768
	case amdFamily == zen3 && cpu.X86.HasAVX2:
		return 8 << 10
	}
	return math.MaxInt
}()

// Copy is copy for memory that another core has touched or will touch next. dst
// is at least as long as src, and does not overlap it. It cannot be preempted.
func Copy(dst, src []byte) {
	switch {
	case len(src) < tunedFrom:
		copy(dst, src)
	case amdFamily >= zen5:
		stringCopy(dst[:len(src)], src)
	default:
		owningCopy(copyEdges(dst, src))
	}
}

// Prepare starts to take dst's lines from another core's cache, on a processor
// where a later Copy to it would wait for them.
func Prepare(dst []byte) {
	if len(dst) >= prepareFrom && amdFamily == zen3 {
		ownLines(dst)
	}
}

// CanBypass reports whether Bypass is more than a copy.
func CanBypass() bool { return cpu.X86.HasAVX2 }

// Bypass is Copy by stores that go to memory, past the caches. Where two cores
// share no cache, that can be the shorter way from one to the other. The stores
// are ordered before any that follow.
func Bypass(dst, src []byte) {
	if !CanBypass() {
		copy(dst, src)
		return
	}
	bypassingCopy(copyEdges(dst, src))
}

// copyEdges copies all but whole rounds of a loop that start on a line of dst, and returns those.
func copyEdges(dst, src []byte) (to, from []byte) {
	start := min(int(-uintptr(unsafe.Pointer(unsafe.SliceData(dst)))%Line), len(src))
	end := len(src) - (len(src)-start)%loopBytes
	copy(dst, src[:start])
	copy(dst[end:len(src)], src[end:])
	return dst[start:end], src[start:end]
}

//go:noescape
func stringCopy(dst, src []byte)

//go:noescape
func owningCopy(dst, src []byte)

//go:noescape
func bypassingCopy(dst, src []byte)

//go:noescape
func ownLines(dst []byte)
