//go:build !amd64 || portable || race

package layout

import "unsafe"

func copyStrided(dst unsafe.Pointer, dstStride int, src unsafe.Pointer, srcStride, block, count int) {
	copyStridedGo(dst, dstStride, src, srcStride, block, count)
}
