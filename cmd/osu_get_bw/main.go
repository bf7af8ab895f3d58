// Command osu_get_bw measures the bandwidth of one-sided reads.
// See docs/performance.md for its flags and method.
//
//	mpirun -n 2 ./cmd/osu_get_bw
package main

import "github.com/nempi/nempi/cmd/internal/osu"

func main() { osu.GetBandwidth.Main() }
