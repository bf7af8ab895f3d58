// Command osu_bibw measures the bandwidth between two ranks that both send.
// See docs/performance.md for its flags and method.
//
//	mpirun -n 2 ./cmd/osu_bibw
package main

import "github.com/nempi/nempi/cmd/internal/osu"

func main() { osu.BiBandwidth.Main() }
