package memlimit

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"slices"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
)

const (
	// From askFrom bytes, reading the limits takes a few percent of the time
	// that filling the new memory does.
	askFrom = 16 << 20

	// arenaSlack is what the runtime may map beyond a large allocation, to align it.
	arenaSlack = 128 << 20
)

// Grow is slices.Grow for a length that another rank has chosen. Where the
// runtime would end the process for want of memory, it gives ErrTruncated.
func Grow[T any](s []T, n int) ([]T, error) {
	if n <= cap(s)-len(s) {
		return s, nil
	}
	size := uint64(max(layout.For[T]().Size(), 1))
	// Append adds up to a quarter.
	need := min(uint64(len(s))+uint64(n), unlimited/size) * size
	if cause := CheckHeap(int(need + need/4*uint64(min(len(s), 1)))); cause != nil {
		return s, errs.New(errs.Truncated, "message has %d bytes, which is more memory than %v", uint64(n)*size, cause)
	}
	return slices.Grow(s, n), nil
}

// CheckHeap says which limit n more bytes of heap would break, even without the
// garbage. The error reads on from "more memory than ".
func CheckHeap(n int) error {
	if n < askFrom || tightest(n, 0) == nil {
		return nil
	}
	debug.FreeOSMemory()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return tightest(n, int(stats.HeapIdle))
}

// tightest is CheckHeap for a heap that has idle bytes mapped, and not in use.
func tightest(n, idle int) error {
	limits := Read()
	limits[Machine].Free += freeSwap()
	for kind, limit := range limits {
		if limit.Pool != 0 && n > limit.Free {
			return fmt.Errorf("this %v has left, %d bytes", Kind(kind), limit.Free)
		}
	}
	// The runtime cannot join idle memory to a new mapping.
	if left := addressSpace() - arenaSlack; n > max(left, idle) {
		return fmt.Errorf("ulimit leaves this process, %d bytes", max(left, idle, 0))
	}
	return nil
}
