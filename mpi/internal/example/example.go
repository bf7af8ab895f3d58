// Package example starts ranks for the public packages' Examples, which have
// no launcher, and no testing.T to give to mpitest.
package example

import (
	"os"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/core"
)

// Run stands for mpi.Run in a program under mpirun -n ranks. It panics if a rank fails.
func Run(ranks int, main func(world *mpi.Comm) error) {
	job := core.Local{Size: ranks, Warnings: os.Stderr}
	if err := job.Run(func(c *core.Comm) error { return main((*mpi.Comm)(c)) }); err != nil {
		panic(err)
	}
}
