package mpigob_test

import (
	"fmt"
	"strings"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/example"
	"github.com/nempi/nempi/mpi/mpigob"
)

// A map, which package mpi would refuse.
func ExampleSend() {
	example.Run(2, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 2
		if world.Rank() == 0 {
			return mpigob.Send(world, map[string][]int{"primes": {2, 3, 5}}, 1, 0)
		}
		sets, _, err := mpigob.Recv[map[string][]int](world, 0, 0)
		fmt.Println(sets)
		return err
	})
	// Output:
	// map[primes:[2 3 5]]
}

// Counts of words, merged from every rank's.
func ExampleAllreduce() {
	example.Run(3, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 3
		word := []string{"to", "be", "to"}[world.Rank()]
		counts, err := mpigob.Allreduce(world, map[string]int{word: 1}, func(a, b map[string]int) map[string]int {
			for word, n := range b {
				a[word] += n
			}
			return a
		})
		if world.Rank() == 0 {
			fmt.Println(counts)
		}
		return err
	})
	// Output:
	// map[be:1 to:2]
}

// Strings of different lengths.
func ExampleGather() {
	example.Run(3, func(world *mpi.Comm) error { // in a program: mpi.Run, under mpirun -n 3
		words, err := mpigob.Gather(world, strings.Repeat("o", 1+world.Rank()), 0)
		if world.Rank() == 0 {
			fmt.Println(words)
		}
		return err
	})
	// Output:
	// [o oo ooo]
}
