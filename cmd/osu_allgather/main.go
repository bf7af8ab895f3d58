// Command osu_allgather measures the time that an allgather takes.
// See docs/performance.md for its flags and method.
//
//	mpirun -n 4 ./cmd/osu_allgather
package main

import "github.com/nempi/nempi/cmd/internal/osu"

func main() { osu.Allgather.Main() }
