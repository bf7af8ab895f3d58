//go:build heavy

package mpi_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
)

func TestHeavyScatterOf4GiBNeedsNoScratch(t *testing.T) {
	const size, root, total = 16, 5, 4 << 30
	const block = total / 8 / size
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	colltest.Run(t, core.Local{Size: size}, func(world *core.Comm) {
		c := (*mpi.Comm)(world)
		var src []int64
		if c.Rank() == root {
			src = make([]int64, size*block)
			for i := range src {
				src[i] = int64(i)
			}
		}
		dst := make([]int64, block)
		must.NoError(mpi.Scatter(c, dst, src, root))
		for i, v := range dst {
			if want := int64(c.Rank()*block + i); v != want {
				must.Equal(want, v)
			}
		}
	})
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(2*total+block*8), "bytes allocated")
}
