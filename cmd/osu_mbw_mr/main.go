// Command osu_mbw_mr measures the bandwidth and message rate of many pairs of ranks.
// See docs/performance.md for its flags and method.
//
//	mpirun -n 4 ./cmd/osu_mbw_mr
package main

import "github.com/nempi/nempi/cmd/internal/osu"

func main() { osu.MessageRate.Main() }
