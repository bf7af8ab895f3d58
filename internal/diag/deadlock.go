package diag

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	// SuspectEvery spaces out the rounds of reports under -check, however many ranks ask for one.
	SuspectEvery = 400 * time.Millisecond

	// ConfirmAfter is the time between reports that show a cycle and those that
	// confirm it. It is ample for a message on its way to arrive.
	ConfirmAfter = 300 * time.Millisecond
)

// WaitReports are a report for each rank of a job, in order.
type WaitReports []Report

// needs calls yield for each operation that could end one of the rank's waits.
func (r *Report) needs(yield func(*Op) bool) {
	for i := range r.Waits {
		for j := range r.Waits[i].Ops {
			if !yield(&r.Waits[i].Ops[j]) {
				return
			}
		}
	}
}

// blocked reports whether the rank's calls can return only if another rank acts.
func (r *Report) blocked() bool {
	needy := false
	for op := range r.needs {
		needy = true
		if op.Moving {
			return false
		}
	}
	return needy && slices.ContainsFunc(r.Waits, func(w Wait) bool { return !w.Background }) &&
		!slices.ContainsFunc(r.Waits, func(w Wait) bool { return w.MayEnd })
}

// within reports whether the rank waits in a collective of the given context.
func (r *Report) within(context uint64) bool {
	for op := range r.needs {
		if op.Kind.collective() && op.Context == context {
			return true
		}
	}
	return false
}

// stuck marks the ranks that wait only for each other. If it must be certain,
// it leaves out those that have a goroutine which may yet act.
func (s WaitReports) stuck(certain bool) []bool {
	stuck := make([]bool, len(s))
	var free []int
	for rank := range s {
		stuck[rank] = s[rank].blocked() && !s[rank].Moved && (!certain || !s[rank].Busy)
		if !stuck[rank] {
			free = append(free, rank)
		}
	}
	for ; len(free) > 0; free = free[1:] {
		for rank := range s {
			if stuck[rank] && s[rank].waitsFor(free[0]) {
				stuck[rank], free = false, append(free, rank)
			}
		}
	}
	return stuck
}

func (r *Report) waitsFor(peer int) bool {
	for op := range r.needs {
		if slices.ContainsFunc(op.Peers, func(span [2]int) bool { return span[0] <= peer && peer <= span[1] }) {
			return true
		}
	}
	return false
}

// next returns the rank that best explains a stuck one: if it can, one that is
// neither itself nor in the same collective.
func (s WaitReports) next(rank int) int {
	next := rank
	for op := range s[rank].needs {
		for peer := range op.Peers.all(len(s)) {
			if peer != rank && (!op.Kind.collective() || !s[peer].within(op.Context)) {
				return peer
			} else if next == rank {
				next = peer
			}
		}
	}
	return next
}

// cycle returns ranks of which each waits for the next, and the last for the first.
func (s WaitReports) cycle(stuck []bool) []int {
	var path []int
	seen := make([]bool, len(s))
	for rank := slices.Index(stuck, true); rank >= 0; rank = s.next(rank) {
		if seen[rank] {
			return path[slices.Index(path, rank):]
		}
		seen[rank], path = true, append(path, rank)
	}
	return nil
}

// namedInCycle is how much of a long cycle is spelled out.
const namedInCycle = 4

func describeCycle(cycle []int) string {
	if len(cycle) == 1 {
		return fmt.Sprintf("deadlock: rank %d waits for itself", cycle[0])
	}
	var b strings.Builder
	fmt.Fprintf(&b, "deadlock: rank %d", cycle[0])
	for _, rank := range cycle[1:min(len(cycle), namedInCycle)] {
		fmt.Fprintf(&b, " waits for rank %d, which", rank)
	}
	if len(cycle) > namedInCycle {
		return strings.TrimSuffix(b.String(), " which") + fmt.Sprintf(" and so on round %d ranks", len(cycle))
	}
	return b.String() + fmt.Sprintf(" waits for rank %d", cycle[0])
}

// deadlock names a cycle of waits, or returns "".
func (s WaitReports) deadlock() string {
	if cycle := s.cycle(s.stuck(true)); cycle != nil {
		return describeCycle(cycle)
	}
	if cycle := s.cycle(s.stuck(false)); cycle != nil {
		return describeCycle(cycle) + ", unless another goroutine steps in"
	}
	return ""
}

// NeedsConfirming reports whether some ranks seem to wait only for each other.
// Ranks answer at different moments, so that may be true of a job that is only slow.
func (s WaitReports) NeedsConfirming() bool { return slices.Contains(s.stuck(false), true) }

// Confirm marks the ranks that have done anything since the earlier reports, which no deadlock can then hold.
func (s WaitReports) Confirm(earlier WaitReports) {
	for rank, was := range earlier {
		now := &s[rank]
		now.Busy = now.Busy || was.Busy
		now.Moved = now.Moves != was.Moves || !slices.EqualFunc(now.Waits, was.Waits, func(a, b Wait) bool { return a.ID == b.ID })
	}
}

// Deadlocked reports whether some ranks can never go on, by reports that have been confirmed.
func (s WaitReports) Deadlocked() bool { return slices.Contains(s.stuck(true), true) }
