//go:build linux

package rma_test

import (
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/rma"
	"github.com/nempi/nempi/tests/jobtest"
)

// fillMappings makes them until the kernel refuses. It allocates nothing, if pages has room.
func fillMappings(pages []unsafe.Pointer) []unsafe.Pointer {
	for {
		protection := []int{unix.PROT_NONE, unix.PROT_READ}[len(pages)%2] // so that no two merge
		page, err := unix.MmapPtr(-1, 0, nil, 1, protection, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			return pages
		}
		pages = append(pages, page)
	}
}

func TestFreeAtTheLimitOnMappings(t *testing.T) {
	limit := value(strconv.Atoi(strings.TrimSpace(string(value(os.ReadFile("/proc/sys/vm/max_map_count"))))))
	if limit > 1<<17 || jobtest.Race() {
		t.Skip("the limit takes too long to reach, or the race detector needs mappings of its own")
	}
	jobtest.Job{Ranks: 1}.Run(t, func(c *mpi.Comm) error {
		r, pages := rank{Comm: c}, make([]unsafe.Pointer, 0, 2*limit)
		must.NoError(open[byte](r, 1).Free())
		windows, failures := []*rma.Window[byte]{open[byte](r, 1<<20), open[byte](r, 1<<20)}, make([]error, 2)
		before := holdings()
		runtime.KeepAlive(make([]byte, 16<<20)) // once this is collected, Go's heap need not grow
		runtime.GC()
		debug.SetGCPercent(-1)
		for i, w := range windows {
			pages = fillMappings(pages)
			failures[i] = w.Free()
		}
		for _, page := range pages {
			must.NoError(unix.MunmapPtr(page, 1))
		}
		must.Greater(len(pages), limit/2)
		allAre(nil, failures...)
		must.Equal([2]int{before[0], before[1] - 2}, holdings())
		return nil
	})
}
