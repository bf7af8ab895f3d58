// Command osu_barrier measures the time that a barrier takes.
// See docs/performance.md for its flags and method.
//
//	mpirun -n 4 ./cmd/osu_barrier
package main

import "github.com/nempi/nempi/cmd/internal/osu"

func main() { osu.Barrier.Main() }
