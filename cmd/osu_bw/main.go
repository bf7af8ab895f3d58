// Command osu_bw measures the bandwidth from one rank to another.
// See docs/performance.md for its flags and method.
//
//	mpirun -n 2 ./cmd/osu_bw
package main

import "github.com/nempi/nempi/cmd/internal/osu"

func main() { osu.Bandwidth.Main() }
