package core

import (
	"io"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/shmseg"
)

// Each table starts on a page, which weighs most on the smallest hosts. The pairs leave least
// room from 256 ranks on, and past that the room to spare grows in step with the host.
func TestTheTablesFitTheSegmentOfAnyHost(t *testing.T) {
	for _, size := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 63, 65, 255, 256, 257, 258, 1025, job.MaxNeighbours - 1, job.MaxNeighbours} {
		p := &job.Place{Rank: size - 1, Size: size, Cores: 1}
		locate(p, make([]int, size))
		segment, err := shmseg.Create(p) // only the pages that are touched take memory
		require.NoError(t, err)
		assert.NotPanics(t, func() {
			declareCores(p, segment)
			newWorld(p, segment, nil, nil, &goroutines{}, io.Discard).engine.Stop()
		}, "%d ranks", size)
	}
}
