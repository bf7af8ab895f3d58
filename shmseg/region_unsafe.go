package shmseg

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// blank replaces a mapping by untouched private pages, with no moment at which
// its addresses are invalid.
func blank(mem []byte) error {
	_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(&mem[0]), uintptr(len(mem)),
		unix.PROT_READ|unix.PROT_WRITE, unix.MAP_FIXED|unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
	return err
}
