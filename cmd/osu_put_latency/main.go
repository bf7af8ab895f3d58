// Command osu_put_latency measures the time of a one-sided Put and a Flush.
// See docs/performance.md for its flags and method.
//
//	mpirun -n 2 ./cmd/osu_put_latency
package main

import "github.com/nempi/nempi/cmd/internal/osu"

func main() { osu.PutLatency.Main() }
