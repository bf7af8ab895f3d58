package main

import (
	"math"
	"slices"
)

// A virtual machine's cores share a cache at some times and not at others, which changes a short message's time
// severalfold. So each batch is timed between two timings of a bare cache line, and only batches in like states compare.

const (
	// farFactor splits the states. A line takes about four times as long between far cores as between near ones.
	farFactor = 3
	// enough batches give a state a median that one stalled batch cannot move.
	enough = 4
	// A peer whose best batch is behindFactor times another peer's cannot be the best in a state that it missed.
	behindFactor = 1.5
)

// A state says where the two cores lay during a batch.
type state string

const (
	near     state = "near"
	far      state = "far"
	anyState state = "any" // all batches together
)

// failed is the time of a job that did not finish, and so loses to any other.
var failed = math.Inf(1)

// A batch is the nanoseconds of one operation, and those of the line before and after: 0 if it was not timed.
type batch struct{ ns, before, after float64 }

// in takes the line's nanoseconds at its best. A batch during which the cores moved is neither near nor far.
func (b batch) in(s state, bestLine float64) bool {
	if s == anyState {
		return true
	}
	limit := farFactor * bestLine
	return b.before > 0 && (b.before > limit) == (s == far) && (b.after > limit) == (s == far)
}

// bestLine is the first percentile, since a few timings are too short by chance. It is 0 if there are none.
func bestLine(lines []float64) float64 {
	if len(lines) == 0 {
		return 0
	}
	return slices.Sorted(slices.Values(lines))[len(lines)/100]
}

// samples are one figure's batches for each MPI, nempi last: nil if it did not take part, and empty if it failed.
type samples [][]batch

// medians returns each MPI's time in a state: failed if it failed, and NaN if it has too few batches there.
func (s samples) medians(in state, bestLine float64) []float64 {
	times := make([]float64, len(s))
	for who, batches := range s {
		var ns []float64
		for _, b := range batches {
			if b.in(in, bestLine) {
				ns = append(ns, b.ns)
			}
		}
		switch {
		case batches != nil && len(batches) == 0:
			times[who] = failed
		case len(ns) < enough && in != anyState:
			times[who] = math.NaN()
		default:
			times[who] = median(ns)
		}
	}
	return times
}

// contenders returns nempi, and the peers that might be the best.
func (s samples) contenders() []int {
	bests := slices.Repeat([]float64{failed}, len(s)-1)
	best := failed
	for who := range bests {
		for _, b := range s[who] {
			bests[who] = min(bests[who], b.ns)
		}
		best = min(best, bests[who])
	}
	all := []int{len(s) - 1}
	for who, ns := range bests {
		if ns < failed && ns <= behindFactor*best {
			all = append(all, who)
		}
	}
	return all
}

// A comparison is each MPI's time in one state.
type comparison struct {
	state state
	times []float64
}

// compare returns the states in which all contenders have a time, with nempi's worse one first.
// If there is none, it compares all batches together.
func (s samples) compare(bestLine float64) (found []comparison) {
	for _, in := range []state{near, far} {
		times := s.medians(in, bestLine)
		if !slices.ContainsFunc(s.contenders(), func(who int) bool { return math.IsNaN(times[who]) || times[who] == failed }) {
			found = append(found, comparison{in, times})
		}
	}
	if len(found) == 0 {
		return []comparison{{anyState, s.medians(anyState, bestLine)}}
	}
	if len(found) == 2 && ratio(found[1].times) > ratio(found[0].times) {
		slices.Reverse(found)
	}
	return found
}

// ratio returns the last time, which is nempi's, over the least of the others; NaN if no peer has one.
func ratio(times []float64) float64 {
	least := failed
	for _, t := range times[:len(times)-1] {
		if t < least { // false for a NaN
			least = t
		}
	}
	if least == failed {
		return math.NaN()
	}
	return times[len(times)-1] / least
}

// median is NaN for no values.
func median(values []float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
