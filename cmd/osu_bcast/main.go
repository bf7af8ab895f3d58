// Command osu_bcast measures the time that a broadcast takes.
// See docs/performance.md for its flags and method.
//
//	mpirun -n 4 ./cmd/osu_bcast
package main

import "github.com/nempi/nempi/cmd/internal/osu"

func main() { osu.Bcast.Main() }
