package mpi_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nempi/nempi/mpi"
)

func TestAgreeNamesTheLowestFailingRank(t *testing.T) {
	for _, size := range []int{1, 5} {
		everywhere(t, size, func(c *mpi.Comm) {
			for _, length := range []int{0, 5, 20_000} {
				text := func(rank int) string { return strings.Repeat(fmt.Sprint(rank), length) }
				for _, failing := range [][]int{{0}, {size - 1}, {size / 2, size - 1}} {
					var own error
					if slices.Contains(failing, c.Rank()) {
						own = errors.New(text(c.Rank()))
					}
					err := c.Agree(own)
					mustNameTheCall(map[string]error{"Agree": err}, mpi.ErrAborted)
					must.ErrorContains(err, fmt.Sprintf("rank %d failed: %s", failing[0], text(failing[0])))
					if own != nil {
						must.ErrorIs(err, own)
					}
				}
				must.NoError(c.Agree(nil))
			}
		})
	}
}

func TestAgreeOnNoCommunicatorKeepsTheCallersError(t *testing.T) {
	own := errors.New("own")
	err := (*mpi.Comm)(nil).Agree(own)
	must.ErrorIs(err, mpi.ErrArg)
	must.ErrorIs(err, own)
}
