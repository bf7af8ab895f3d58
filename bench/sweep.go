package main

import (
	"context"
	"fmt"
	"math"
	"strings"
)

const (
	cliffRatio = 2.5 // twice the data may take twice as long, and a little more for noise
	// sweepHaste shortens the sweep's batches, so that its two hundred points take only seconds.
	sweepHaste = 16
)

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

// sweep gives each MPI one job a round, so that a size's runs lie seconds apart, and may meet both states of the cores.
func (b *bench) sweep(ctx context.Context) error {
	points := sweepPoints(b.largest)
	t, err := b.inTurns(ctx, job{program: "loops", ranks: 2, points: points, hasty: true})
	if err != nil || t.broken {
		return err // run reports nempi's failure
	}
	line := bestLine(b.lines)
	in := commonState(t.figures, line)
	var times [][]float64
	for _, s := range t.figures {
		times = append(times, s.medians(in, line))
	}
	fmt.Fprintf(b.report, "\n## Cliffs\n\nWhere twice the data takes nempi more than %g times as long, from 1 to %s bytes, on %s cores.\n\n%s",
		cliffRatio, shortSize(b.largest), in, b.showCliffs(points, times))
	return b.savePlots(points, t.figures, in)
}

// commonState returns the state in which most times are known.
func commonState(figures []samples, bestLine float64) state {
	best, most := anyState, 0
	for _, in := range []state{near, far} {
		known := 0
		for _, s := range figures {
			for _, ns := range s.medians(in, bestLine) {
				if ns < failed {
					known++
				}
			}
		}
		if known > most {
			best, most = in, known
		}
	}
	return best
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

func (b *bench) showCliffs(points []point, times [][]float64) string {
	found, last := cliffs(points, times), len(b.mpis)-1
	text := "None.\n"
	if len(found) > 0 {
		text = head([]string{"kind", "buffers", "peers with the same cliff"}, []string{"bytes", "time", "factor", "ratio after it"})
	}
	for _, i := range found {
		p, before, after := points[i], times[i-1], times[i]
		buffers, peers := "aligned", absent
		if p.skew != 0 {
			buffers = "unaligned"
		}
		var same []string
		for who, l := range b.mpis[:last] {
			if factor := after[who] / before[who]; factor > cliffRatio {
				same = append(same, fmt.Sprintf("%s (%.1f)", l.name, factor))
			}
		}
		if same != nil {
			peers = strings.Join(same, ", ")
		}
		text += cells(p.kind, buffers, peers, shortSize(points[i-1].bytes)+" → "+shortSize(p.bytes),
			showTime(before[last])+" → "+showTime(after[last]), fmt.Sprintf("%.2f", after[last]/before[last]), showRatio(ratio(after)))
	}
	unseen := 0
	for _, t := range times {
		if math.IsNaN(t[last]) {
			unseen++
		}
	}
	if unseen > 0 {
		text += fmt.Sprintf("\nnempi did not meet such cores at %d of %d sizes; more -rounds would fill the gaps.\n", unseen, len(points))
	}
	return text
}
