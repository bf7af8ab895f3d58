package halo

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/memlimit"
	"github.com/nempi/nempi/mpi/internal/core"
)

// passOn sends each rank's number to the next, and returns the plan that did.
func passOn(t *testing.T, c *core.Comm) (*Plan, error) {
	rank, size := c.PointToPoint().Rank(), len(c.Members())
	from, got := (rank+size-1)%size, []byte{0xff}
	p, err := New(c,
		[]Edge{{Rank: from, Buf: layout.Dense(got, layout.Byte)}},
		[]Edge{{Rank: (rank + 1) % size, Buf: layout.Dense([]byte{byte(rank)}, layout.Byte)}}, nil)
	if err != nil {
		return nil, err
	}
	_, err = p.Start().Wait()
	assert.EqualValues(t, from, got[0])
	return p, err
}

func TestEdgesWithinAHostHaveRings(t *testing.T) {
	require.NoError(t, core.Local{Size: 5, Hosts: []int{0, 0, 1, 1, 1}}.Run(func(c *core.Comm) error {
		p, err := passOn(t, c)
		if err == nil {
			rings := []int{1, 1, 1, 2, 1}[p.rank()]
			assert.Equal(t, rings, len(p.readers)+len(p.writers))
			assert.Equal(t, 2-rings, len(p.receives)+len(p.sends))
		}
		return err
	}))
}

func TestWithNoRegionEveryEdgeIsAMessage(t *testing.T) {
	fill := func(regions int) {
		mappings.mu.Lock()
		defer mappings.mu.Unlock()
		mappings.regions += regions
	}
	fill(maxRegions)
	defer fill(-maxRegions)
	require.NoError(t, core.Local{Size: 3}.Run(func(c *core.Comm) error {
		p, err := passOn(t, c)
		if err == nil {
			assert.Len(t, p.receives, 1)
			assert.Len(t, p.sends, 1)
			assert.Nil(t, p.region)
		}
		return err
	}))
}

func TestARegionLeavesMemoryForTheProgram(t *testing.T) {
	limits := memlimit.Limits{memlimit.Cgroup: {Pool: 1, Free: 1000}}
	require.True(t, fits(500, limits))
	require.False(t, fits(501, limits))
	require.True(t, fits(1<<30, memlimit.Limits{}))
}
