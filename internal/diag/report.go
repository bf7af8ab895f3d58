// Package diag owns what a job says about itself: stall reports and the search
// for deadlocks in them, the traffic summary, the trace, and CPU profiles.
//
// The engine fills in a [Report], a [Traffic] or [Event]s on each rank. Under
// nempi's mpirun they travel over PMI, and the launcher puts all the ranks'
// together; elsewhere a rank prints its own. Every rank named here is a rank of
// the job, whatever the communicator.
package diag

import (
	"fmt"
	"strconv"
	"strings"
)

// A Report is what one rank is waiting for, at one moment.
type Report struct {
	Rank  int
	Waits []Wait

	// Pending are the first few started operations that nobody waits for.
	Pending     []Op
	MorePending int

	// Busy is set if a goroutine outside these waits may yet act.
	Busy bool
	// Moves changes whenever a message is sent, arrives or is asked for.
	Moves uint64
	// Moved is set by Confirm.
	Moved bool `json:"-"`

	// Absent, which follows "rank N ", stands in for a report that did not come.
	Absent string `json:"-"`
}

// A Wait is one goroutine that is blocked in a call.
type Wait struct {
	ID uint64 // the same in every report for as long as the wait lasts
	Site
	Overdue bool // it has lasted for NEMPI_STALL
	MayEnd  bool // something other than its Ops can end it, such as a context
	Ops     []Op // any one of which ends it; none if it waits for a goroutine of the library
}

// A Kind says what an Op needs from its peers.
type Kind uint8

// The kinds of Op.
const (
	Send       Kind = iota
	Receive         // or probe
	Collective      // a message of the library's own
	Shared          // some of the peers must reach a step in shared memory
	Giving          // some of the peers must receive what the rank has given
)

func (k Kind) collective() bool { return k == Collective || k == Shared }

// An Op is an operation that is not complete.
type Op struct {
	Kind      Kind
	Call      string // that started it
	Context   uint64
	Peers     Ranks // several for Shared, or a receive from any rank
	Tag       int   // negative for any
	Bytes     int   // of a send
	Moving    bool  // it has matched, and its bytes are on their way
	Forced    bool  // a send that waits only because of -check
	Throttled bool  // a small send that waits only because its receiver keeps too many

	NearMisses []string // unexpected messages that a receive almost matches
}

// Ranks is a set of ranks, as ascending ranges that include both ends.
type Ranks [][2]int

// RanksOf returns the set of the given ranks, which are in ascending order.
func RanksOf[T int | int32](ascending ...T) (s Ranks) {
	for _, r := range ascending {
		if last := len(s) - 1; last >= 0 && s[last][1]+1 >= int(r) {
			s[last][1] = int(r)
		} else {
			s = append(s, [2]int{int(r), int(r)})
		}
	}
	return s
}

// all yields the members that are ranks of a job of the given size.
func (s Ranks) all(size int) func(func(int) bool) {
	return func(yield func(int) bool) {
		for _, span := range s {
			for r := max(span[0], 0); r <= min(span[1], size-1); r++ {
				if !yield(r) {
					return
				}
			}
		}
	}
}

func (s Ranks) single() bool { return len(s) == 1 && s[0][0] == s[0][1] }

// String returns "rank 3", or "ranks 0-2,5".
func (s Ranks) String() string {
	if s.single() {
		return "rank " + strconv.Itoa(s[0][0])
	}
	parts := make([]string, len(s))
	for i, span := range s {
		parts[i] = strconv.Itoa(span[0])
		if span[1] > span[0] {
			parts[i] = fmt.Sprintf("%d-%d", span[0], span[1])
		}
	}
	return "ranks " + strings.Join(parts, ",")
}

// An Answer is a rank's reply to one of the launcher's numbered rounds of asking.
type Answer struct {
	Round  int
	Report Report
}
