//go:build !portable

package arena

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/memlimit"
)

// pagesOf returns a function that says how many bytes of pages the kernel holds
// for the file of h's arenas, of which there must be one.
func pagesOf(t *testing.T, h *Heap) func() int {
	maps, err := os.ReadFile("/proc/self/maps")
	require.NoError(t, err)
	_, line, found := strings.Cut(string(maps), fmt.Sprintf("\n%x-", addressOf(h.own[0].mem)))
	if !found {
		t.Skip("the emulator does not show this mapping")
	}
	inode := strings.Fields(line)[4]
	paths, _ := filepath.Glob("/proc/self/fd/*")
	for _, path := range paths {
		var stat unix.Stat_t
		if target, _ := os.Readlink(path); strings.Contains(target, "nempi") && unix.Stat(path, &stat) == nil && fmt.Sprint(stat.Ino) == inode {
			return func() int {
				require.NoError(t, unix.Stat(path, &stat))
				return int(stat.Blocks) * 512
			}
		}
	}
	require.FailNow(t, "the arena's file is not open")
	return nil
}

func TestUnusedPagesGoBack(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		heaps := host(2, false)
		h, other := heaps[0], heaps[1]
		h.sweepEvery, other.sweepEvery = sweepEvery, sweepEvery
		sweeps := func(n time.Duration) { time.Sleep(n * sweepEvery); synctest.Wait() }
		kept := alloc(t, h, 100)
		kept[99] = 7
		pages := pagesOf(t, h)
		mine, theirs := alloc(t, h, 1<<20), alloc(t, h, 2<<20)
		full := pages()
		require.Greater(t, full, 3<<20, "pages come before they are touched")
		require.False(t, h.sweepDue, "the rank holds all that it has")

		theirs = give(t, h, other, theirs)
		for range 5 {
			require.NoError(t, h.Release(mine))
			sweeps(1)
			require.Equal(t, full, pages(), "a loop keeps its pages")
			mine = alloc(t, h, 1<<20)
		}
		mine[1<<19], theirs[1<<19] = 1, 1
		require.NoError(t, h.Release(mine))
		require.NoError(t, other.Release(theirs))
		sweeps(2)
		require.Equal(t, chunkSize, pages())
		require.False(t, h.sweepDue || other.sweepDue)
		require.Equal(t, []byte{7, 0, 0}, []byte{kept[99], mine[1<<19], theirs[1<<19]}, "all is still mapped")
	})
}

func TestPagesGoBackAtAndAfterClose(t *testing.T) {
	heaps := host(2, false)
	h, other := heaps[0], heaps[1]
	mine, theirs := alloc(t, h, 4<<20), give(t, h, other, alloc(t, h, 4<<20))
	require.NoError(t, h.Release(alloc(t, h, 4<<20)))
	pages := pagesOf(t, h)
	mine[0], theirs[0] = 1, 2
	h.Close()
	require.Equal(t, 2*(4<<20+chunkSize), pages())
	require.Equal(t, []byte{1, 2}, []byte{mine[0], theirs[0]})
	_, err := h.Alloc(1, true)
	require.ErrorIs(t, err, errs.Closed)
	require.NoError(t, h.Release(mine))
	require.NoError(t, other.Release(theirs))
	require.LessOrEqual(t, pages(), chunkSize)
}

func TestTheLimit(t *testing.T) {
	const room = 24 << 20
	h := host(1, false)[0]
	alloc(t, h, 1)
	pages := pagesOf(t, h)
	asked, neighbours, neighboursTake := 0, 0, 0
	h.limits = func() (limits memlimit.Limits) {
		asked++
		neighbours += neighboursTake
		limits[memlimit.Cgroup] = memlimit.Limit{Pool: 1, Free: headroom + room - neighbours - pages()}
		return limits
	}
	refused := func(size int) {
		_, err := h.Alloc(size, true)
		require.ErrorIs(t, err, errs.Arg)
		require.ErrorContains(t, err, fmt.Sprintf("cannot allocate %d bytes: this cgroup has ", size))
		require.Equal(t, chunkSize, pages())
		audit(t, h)
	}
	refused(room)
	require.Len(t, h.own, 1)

	require.NoError(t, h.Release(alloc(t, h, 16<<20)))
	asked = 0
	require.NoError(t, h.Release(alloc(t, h, 16<<20)))
	require.Zero(t, asked, "a warm block needs no asking")
	require.NoError(t, h.Release(alloc(t, h, 20<<20)), "idle pages make room")

	h.discardIdle(true)
	neighboursTake = 2 << 20
	refused(20 << 20) // half way

	neighbours, neighboursTake = 0, 0
	for err := error(nil); err == nil; {
		_, err = h.Alloc(100_000, true)
		require.LessOrEqual(t, pages(), room)
	}
	require.Greater(t, pages(), room-1<<20)
}
