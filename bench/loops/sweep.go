package main

import (
	"fmt"
	"math"
	"strings"
)

const (
	sweepRoom   = 64<<20 + page
	windowBytes = 16 << 20 // a full window of the largest messages would take a second
	glanceNS    = 0.5e6    // hides a batch's closing barrier, yet a pass takes only seconds
)

// glance returns the time of one step, in the better of the first two batches that last glanceNS.
func glance(k kind) float64 {
	best := math.Inf(1)
	for n, timed := 1, 0; timed < 2; {
		t := batch(k, n)
		if t < glanceNS {
			n *= 2
			continue
		}
		best = min(best, t/float64(n))
		timed++
	}
	return best
}

// sweep times each point. A skew moves the two buffers off their pages, and by different amounts.
func sweep(points []string) error {
	outPage, inPage := aligned(sweepRoom), aligned(sweepRoom)
	for _, point := range points {
		name, numbers, _ := strings.Cut(point, ",")
		k, known := kinds[name]
		var skew int
		_, err := fmt.Sscanf(numbers, "%d,%d", &bytes, &skew)
		if err != nil || !known || bytes < 1 || skew < 0 || bytes+3*skew > sweepRoom {
			return fmt.Errorf("bad point %q", point)
		}
		out, in = outPage[skew:], inPage[3*skew:]
		window = min(max(windowBytes/bytes, 2), maxWindow)
		if name == "stream" {
			k.ops = window
		}
		if ns := glance(k) / float64(k.ops); rank == 0 {
			fmt.Printf("ns %.1f\n", ns)
		}
	}
	return world.Barrier()
}
