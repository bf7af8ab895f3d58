// Command osu_allreduce measures the time that a sum over all ranks takes.
// See docs/performance.md for its flags and method.
//
//	mpirun -n 4 ./cmd/osu_allreduce
package main

import "github.com/nempi/nempi/cmd/internal/osu"

func main() { osu.Allreduce.Main() }
