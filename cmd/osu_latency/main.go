// Command osu_latency measures the time that a message takes between two ranks.
// See docs/performance.md for its flags and method.
//
//	mpirun -n 2 ./cmd/osu_latency
package main

import "github.com/nempi/nempi/cmd/internal/osu"

func main() { osu.Latency.Main() }
