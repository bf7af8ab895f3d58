package sample

import (
	"testing"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpitest"
)

func TestRole(t *testing.T) {
	mpitest.RunProcs(t, 2, func(c *mpi.Comm) error {
		if !testing.Short() {
			t.Error("-short has not reached the rank")
		}
		t.Log("I am a", role(c.Rank()))
		return nil
	})
}
