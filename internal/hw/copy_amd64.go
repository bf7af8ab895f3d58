//go:build !race && !portable

package hw

import "math"

// stringCopyFrom is the least length that REP MOVSB copies faster than copy
// does, when the other end's lines are in another core's cache. On Zen 5 it
// writes whole lines without first reading them, and takes 0.6 of the time. On
// the Xeons measured it is slower, and earlier Zens crawl at some alignments.
var stringCopyFrom = func() int {
	const amd, zen5 = 0x68747541, 0x1a // "Auth" of AuthenticAMD, and the family
	_, vendor, _ := cpuid(0)
	signature, _, _ := cpuid(1)
	if vendor == amd && signature>>8&0xf+signature>>20&0xff >= zen5 {
		return 768
	}
	return math.MaxInt
}()

// Copy is copy for memory that another core has touched or will touch next. dst
// is at least as long as src, and does not overlap it. It cannot be preempted.
func Copy(dst, src []byte) {
	if len(src) < stringCopyFrom {
		copy(dst, src)
		return
	}
	stringCopy(dst[:len(src)], src)
}

//go:noescape
func stringCopy(dst, src []byte)
