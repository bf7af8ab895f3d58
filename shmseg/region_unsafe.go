package shmseg

import (
	"errors"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// spare is a mapping that the process can give up. At vm.max_map_count the kernel
// refuses every new one, even one that only replaces another.
var spare struct {
	sync.Mutex
	mem []byte
}

// keepSpare makes it, if there is none and there is room.
func keepSpare() {
	spare.Lock()
	defer spare.Unlock()
	if spare.mem == nil {
		spare.mem, _ = unix.Mmap(-1, 0, 1, unix.PROT_NONE, unix.MAP_SHARED|unix.MAP_ANON) // a shared one merges with no other
	}
}

// blank replaces a mapping by untouched private pages, with no moment at which
// its addresses are invalid.
func blank(mem []byte) error {
	replace := func() error {
		_, err := unix.MmapPtr(-1, 0, unsafe.Pointer(&mem[0]), uintptr(len(mem)),
			unix.PROT_READ|unix.PROT_WRITE, unix.MAP_FIXED|unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_NORESERVE)
		return err
	}
	if err := replace(); !errors.Is(err, unix.ENOMEM) {
		return err
	}
	defer keepSpare()
	spare.Lock()
	defer spare.Unlock()
	if spare.mem != nil && unix.Munmap(spare.mem) == nil {
		spare.mem = nil
	}
	if err := replace(); !errors.Is(err, unix.ENOMEM) {
		return err
	}
	return nil // another thread took the room, so the region's cleanup will unmap it
}
