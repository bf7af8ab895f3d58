//go:build amd64 && !race && !portable

package hw

import (
	"math"
	"unsafe"

	"golang.org/x/sys/cpu"
)

const zen3, zen5 = 0x19, 0x1a // AMD's families; Zen 4 shares the first

// amdFamily is 0 on another maker's processor.
var amdFamily = func() uint32 {
	const amd = 0x68747541 // "Auth" of AuthenticAMD
	if _, vendor, _ := cpuid(0); vendor != amd {
		return 0
	}
	signature, _, _ := cpuid(1)
	return signature>>8&0xf + signature>>20&0xff
}()

// stringFrom is the least length for which REP MOVSB is faster than copy, when
// one end's lines are in another core's cache. On Zen 5 it writes whole lines
// without first reading them, and takes 0.6 of the time. On Zen 3 and 4 it does
// read them; on the Xeons measured it is slower; and Zens before 5 crawl at some alignments.
var stringFrom = func() int {
	if amdFamily >= zen5 {
		return 768
	}
	return math.MaxInt
}()

// Copy is copy for memory that another core has touched or will touch next. dst
// is at least as long as src, and does not overlap it. It cannot be preempted.
func Copy(dst, src []byte) {
	if len(src) < stringFrom {
		copy(dst, src)
	} else {
		stringCopy(dst[:len(src)], src)
	}
}

// Vacate spoils mem, which this core has just read and another will write next.
//
// Zen 4 gives up a line that it has written four to five times as fast as one
// that it has only read, whether or not the two cores share a cache; and writing
// a line that has just come costs it next to nothing. Other Zens are taken to be alike.
func Vacate(mem []byte) {
	for i := 0; amdFamily >= zen3 && i < len(mem); i += Line {
		mem[i] = 0
	}
}

// Drain is Copy and then Vacate of src, in one pass, which takes a tenth less time.
//
// It leaves src as it is where Copy will refill that without reading it: on Zen 5,
// vacating would make a pipeline take up to a fifth more time.
func Drain(dst, src []byte) {
	if len(src) >= stringFrom {
		stringCopy(dst[:len(src)], src)
		return
	}
	if whole := len(src) &^ (Line - 1); whole > 0 && amdFamily >= zen3 && cpu.X86.HasAVX2 {
		vacatingCopy(dst[:whole], src[:whole])
		dst, src = dst[whole:], src[whole:]
	}
	Copy(dst, src)
	Vacate(src)
}

// CanBypass reports whether Bypass is more than a copy.
func CanBypass() bool { return cpu.X86.HasAVX2 }

// Bypass is Copy by stores that go to memory, past the caches. They are ordered before any
// that follow. Between Zen 3 cores that share no cache, a pipeline then takes a quarter less time.
func Bypass(dst, src []byte) {
	start := min(int(-uintptr(unsafe.Pointer(unsafe.SliceData(dst)))%Line), len(src))
	end := len(src) - (len(src)-start)%Line
	if start == end || !CanBypass() {
		copy(dst, src)
		return
	}
	copy(dst, src[:start])
	copy(dst[end:len(src)], src[end:])
	bypassingCopy(dst[start:end], src[start:end])
}

//go:noescape
func bypassingCopy(dst, src []byte)

//go:noescape
func stringCopy(dst, src []byte)

//go:noescape
func vacatingCopy(dst, src []byte)
