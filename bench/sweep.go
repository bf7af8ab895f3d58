package main

import (
	"context"
	"fmt"
	"strings"
)

const (
	maxSweep   = 64 << 20
	cliffRatio = 2.5 // twice the data may take twice as long, and a little more for noise
)

// A point is one size in a series, in which each has about twice the bytes of the one before.
type point struct {
	kind  string
	bytes int
	skew  int // how far the send buffer lies past a page boundary
}

// sweepPoints returns two series for each kind: powers of two in aligned buffers,
// and odd lengths halfway between them in buffers that are one element off.
func sweepPoints(largest int) (points []point) {
	for _, kind := range []string{"pingpong", "stream", "bcast", "allreduce"} {
		element := 1
		if kind == "allreduce" {
			element = 8
		}
		for n := 1; n*element <= largest; n *= 2 {
			points = append(points, point{kind, n * element, 0})
		}
		for n := 3; (n|1)*element <= largest; n *= 2 {
			points = append(points, point{kind, (n | 1) * element, element})
		}
	}
	return points
}

// sweep gives each MPI one job a pass. A size's passes then lie seconds apart, so that
// the best of them is unlikely to fall in a slow spell of the machine.
func (b *bench) sweep(ctx context.Context) error {
	points := sweepPoints(b.largest)
	j := job{program: "loops", args: []string{"sweep"}, ranks: 2, figures: len(points)}
	for _, p := range points {
		j.args = append(j.args, fmt.Sprintf("%s,%d,%d", p.kind, p.bytes, p.skew))
	}
	runs, err := b.inTurns(ctx, j, b.passes)
	if err != nil || len(runs[len(runs)-1]) == 0 {
		return err // run reports nempi's failure
	}
	times := make([][]float64, len(points))
	for i := range points {
		times[i] = best(runs, i)
	}
	fmt.Fprintf(b.report, "\n## Cliffs\n\nWhere twice the data takes nempi more than %g times as long, from 1 to %s bytes, best of %d.\n\n",
		cliffRatio, shortSize(b.largest), b.passes)
	b.printCliffs(points, times, runs[len(runs)-1])
	return b.savePlots(points, times)
}

// cliffs returns each i for which the last MPI is too slow at point i, given its time at the point before.
func cliffs(points []point, times [][]float64) (found []int) {
	for i := 1; i < len(points); i++ {
		p, before, last := points[i], points[i-1], len(times[i])-1
		if p.kind == before.kind && p.skew == before.skew && times[i][last] > cliffRatio*times[i-1][last] {
			found = append(found, i)
		}
	}
	return found
}

func (b *bench) printCliffs(points []point, times [][]float64, passes []result) {
	found := cliffs(points, times)
	if len(found) == 0 {
		fmt.Fprintln(b.report, "None.")
		return
	}
	b.printCells("kind", "buffers", "bytes", "time", "factor", "passes that show it", "peers with the same cliff", "ratio after it")
	fmt.Fprintln(b.report, "|---|---|--:|--:|--:|--:|---|--:|")
	last := len(b.mpis) - 1
	for _, i := range found {
		p, before, after := points[i], times[i-1], times[i]
		buffers, seen, peers := "aligned", 0, absent
		if p.skew != 0 {
			buffers = "unaligned"
		}
		for _, pass := range passes {
			if pass.ns[i] > cliffRatio*pass.ns[i-1] {
				seen++
			}
		}
		var same []string
		for who, l := range b.mpis[:last] {
			if factor := after[who] / before[who]; factor > cliffRatio {
				same = append(same, fmt.Sprintf("%s (%.1f)", l.name, factor))
			}
		}
		if same != nil {
			peers = strings.Join(same, ", ")
		} else if last > 0 {
			peers = "none"
		}
		b.printCells(p.kind, buffers, shortSize(points[i-1].bytes)+" → "+shortSize(p.bytes),
			showTime(before[last])+" → "+showTime(after[last]), fmt.Sprintf("%.2f", after[last]/before[last]),
			fmt.Sprintf("%d of %d", seen, len(passes)), peers, showRatio(ratio(after)))
	}
}
