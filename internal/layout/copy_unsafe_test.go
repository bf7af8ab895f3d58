package layout

import (
	"bytes"
	"slices"
	"testing"
	"unsafe"
)

// The loops that this build chooses, their portable twins and a plain copy for
// each block must all agree.
func TestCopyLoopsAgree(t *testing.T) {
	const middle = 1 << 15
	src, before := noise(1, 2*middle), noise(2, 2*middle)
	check := func(dstStride, srcStride, block, count int) {
		lo, hi := middle-count*abs(dstStride)-64, middle+count*abs(dstStride)+block+64
		want := slices.Clone(before[lo:hi])
		for i := range count {
			copy(want[middle-lo+i*dstStride:][:block], src[middle+i*srcStride:])
		}
		for i, loop := range []func(unsafe.Pointer, int, unsafe.Pointer, int, int, int){copyStrided, copyStridedGo} {
			got := slices.Clone(before[lo:hi])
			loop(unsafe.Pointer(&got[middle-lo]), dstStride, unsafe.Pointer(&src[middle]), srcStride, block, count)
			if !bytes.Equal(want, got) {
				t.Fatalf("loop %d is wrong for %d blocks of %d, from stride %d to stride %d", i, count, block, srcStride, dstStride)
			}
		}
	}
	for block := 1; block <= 520; block++ {
		counts := []int{1, 5}
		if block <= 64 {
			counts = []int{1, 2, 3, 4, 5, 8, 9, 16, 31, 400 / (1 + block/16)}
		}
		for _, count := range counts {
			for _, stride := range []int{block + 3, -2 * block, block / 2} {
				check(block, stride, block, count)
				check(stride, block, block, count)
				check(stride, block+1, block, count)
			}
		}
	}
}
