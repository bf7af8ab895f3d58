package coll

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
)

func TestStartedDupsMayEndInAnyOrder(t *testing.T) {
	const ranks = 3
	colltest.Run(t, core.Local{Size: ranks}, func(c *core.Comm) {
		var requests [2]ch3.Request
		var finishes [2]func(error) *core.Comm
		var twins [2]*core.Comm
		for i := range requests {
			requests[i], finishes[i] = StartDup(c, "Idup")
		}
		for turn := range requests {
			i := (turn + c.Collective().Rank()) % len(requests)
			_, err := requests[i].Wait()
			succeed(err)
			twins[i] = finishes[i](nil)
		}
		assert.NotEqual(t, twins[0].PointToPoint().Context(), twins[1].PointToPoint().Context())
		for i, twin := range twins {
			sum, err := Sum(twin, "Sum", i+1)
			succeed(err)
			assert.Equal(t, ranks*(i+1), sum)
		}
	})
}
