// Command osu_fop_latency measures the time of a one-sided FetchAdd and a Flush.
// See docs/performance.md for its flags and method.
//
//	mpirun -n 2 ./cmd/osu_fop_latency
package main

import "github.com/nempi/nempi/cmd/internal/osu"

func main() { osu.FetchAddLatency.Main() }
