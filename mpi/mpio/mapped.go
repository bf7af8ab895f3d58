package mpio

import (
	"math"
	"os"
	"runtime/debug"

	"github.com/edsrzf/mmap-go"

	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
)

// mappedBytes is how much of the file a rank has mapped at once, which counts as its memory.
const mappedBytes = 16 << 20

// readMapped reads a rank's short rows with one copy, straight from the kernel's cache.
// The ranks of one host share that, so the disk is read once, and they need exchange nothing.
func readMapped(file *os.File, part *region, dst *layout.Buffer) error {
	for done := 0; done < part.size; {
		lo := part.offset(done)
		lo -= lo % chunkBytes // a whole number of pages
		done = part.before(lo + min(mappedBytes, math.MaxInt-lo))
		stretch := span{lo, part.offset(done-1) + 1}
		if !tryMapped(file, part, dst, stretch) {
			if err := readSieved(file, part, dst, stretch); err != nil {
				return err
			}
		}
	}
	// Past the end of a file, its last page gives zeros and no fault.
	info, err := file.Stat()
	if err == nil && info.Size() < int64(part.end()) {
		return errShrunk
	}
	return err
}

// tryMapped fails on a file system that maps nothing, and where a read would fail.
func tryMapped(file *os.File, part *region, dst *layout.Buffer, stretch span) (done bool) {
	mem, err := mmap.MapRegion(file, stretch.length(), mmap.RDONLY, 0, int64(stretch.lo))
	if err != nil {
		return false
	}
	defer mem.Unmap() //nolint:errcheck // it fails only for memory that is not a mapping
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	// Under an emulator a fault may lack its address, and look like a bug. This hides none: readSieved makes the same copy.
	defer func() { _ = recover() }()
	return part.copy(reading, dst, stretch, mem) == nil
}

// readSieved reads a whole stretch of the file, and keeps the part's rows.
func readSieved(file *os.File, part *region, dst *layout.Buffer, stretch span) error {
	block := scratch.Get(stretch.length())
	defer block.Put()
	if err := readFull(file, block.Bytes, stretch.lo); err != nil {
		return err
	}
	return part.copy(reading, dst, stretch, block.Bytes)
}
