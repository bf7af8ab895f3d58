//go:build amd64 && !portable && !race

package layout

import (
	"math/bits"
	"unsafe"

	"golang.org/x/sys/cpu"
)

// maxWideBlock is the longest block that copyWide moves faster than a call to
// the runtime's copy does.
const maxWideBlock = 512

// copyStrided is copyStridedGo, with AVX2 where that is faster.
func copyStrided(dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, block, count int) {
	for cpu.X86.HasAVX2 && block <= maxWideBlock {
		done := count
		if count*block > maxCopy {
			done = maxCopy / block
		}
		if block >= 32 {
			copyWide(dst, dstStride, src, srcStride, block, done)
		} else if lines := done * block / cacheLine; lines > 0 && dstStride == block && (block == 4 || block == 8 || block == 16) {
			gatherLines(dst, src, srcStride, block, lines)
			done = lines * cacheLine >> bits.TrailingZeros(uint(block))
		} else {
			break
		}
		count -= done
		if count == 0 {
			return
		}
		dst, src = unsafe.Add(dst, done*dstStride), unsafe.Add(src, done*srcStride)
	}
	copyStridedGo(dst, dstStride, src, srcStride, block, count)
}

// gatherLines fills lines > 0 consecutive 64-byte lines with blocks of 4, 8 or
// 16 bytes. It joins them in registers: few, wide stores let the processor wait
// for several lines at once, when another core's cache holds them.
//
//go:noescape
func gatherLines(dst, src unsafe.Pointer, srcStride, block, lines int)

// copyWide copies count > 0 blocks of at least 32 bytes.
//
//go:noescape
func copyWide(dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, block, count int)
