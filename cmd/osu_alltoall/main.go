// Command osu_alltoall measures the time that an all-to-all exchange takes.
// See docs/performance.md for its flags and method.
//
//	mpirun -n 4 ./cmd/osu_alltoall
package main

import "github.com/nempi/nempi/cmd/internal/osu"

func main() { osu.Alltoall.Main() }
