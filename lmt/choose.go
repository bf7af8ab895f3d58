package lmt

import (
	"math/bits"
	"slices"
	"time"

	"github.com/nempi/nempi/internal/hw"
)

const (
	// MinDirect is the shortest message that may go by direct copy. A shorter one
	// fits in a copy buffer, and two system calls cost it more than they save.
	MinDirect = slots * slotBytes

	// sizeClasses are the powers of two from minTimed, where messages cease to be
	// eager. The last one takes all that is longer, and far past any cache.
	minTimed, sizeClasses = 16 << 10, 13

	// A way's cost is the median of its last few transfers, apart from those
	// just after a change of way, while the caches warm up. A trial has both.
	samples, trialLength = 5, samples + 2

	// From longBytes a transfer is long beside the caches' warming up and most noise, and
	// a trial is dear. So it is just long enough to have a median.
	longBytes, longSamples = 4 << 20, 3

	// A slower way is tried again so seldom that its trials cost about 1/trialShare
	// of the time, within these bounds on the transfers between them.
	trialShare, minRest, maxRest = 200, 64, 8192

	// handicap makes the other ways win clearly. Each has a cost that comes after
	// the clock stops: direct copy leaves half the message in the sender's cache,
	// and bypassing takes memory bandwidth from the host's other ranks.
	handicap = 1.1

	// A shared copy leaves the sender's lines in the receiver's cache, and a sender that
	// then rewrites them can lose more than the copy gained. That shows as a longer pause
	// between messages. The extra pause is charged to the shared copy if it is over 1/clearShare
	// of the pause after the pipeline, and under mostDelay transfers long.
	clearShare, mostDelay = 8, 8
)

// AlwaysDirect makes every message go by direct copy that can, shared or not. Only a test sets
// it, before it starts a rank.
var AlwaysDirect bool

// firstRest is how many transfers come before a way's first trial. Bypassing
// waits until the better of the others has shown what it can do with warm caches,
// and the pipeline until a shared copy has.
var firstRest = [rivals]int{Pipeline: minRest / 4, Direct: samples, Bypass: minRest / 2}

// A Pairing says what the two ends of a message are. Each has its own fastest way.
type Pairing uint8

// The bits of a Pairing. Without any, both ends are a process's own memory, and have no gaps.
const (
	sharedSource Pairing = 1 << iota
	sharedDestination
	gaps // at either end
	pairings
)

// Pair returns the Pairing of two ends. gapped says whether dst has gaps.
func Pair(dst, src *End, gapped bool) (p Pairing) {
	if src.Shared() {
		p |= sharedSource
	}
	if dst.Shared() {
		p |= sharedDestination
	}
	// From MinDirect, only gaps keep a source from having an address.
	if p != 0 && (gapped || src.Grid.Block != 0 || src.Address == 0) {
		p |= gaps
	}
	return p
}

// Choose returns the way for a message of at least MinDirect bytes, or one that is
// not eager and has a shared end. Only the latter may have gaps.
func (n *Neighbour) Choose(p Pairing, size int) Way {
	if n.choosers[p] == nil {
		n.choosers[p] = new(chooser)
	}
	if p == 0 {
		return n.choosers[p].Choose(size, n.Reachable())
	}
	return n.choosers[p].choose(size, [rivals]bool{Pipeline: true, Shared: true, Bypass: p&gaps == 0 && size >= MinDirect && hw.CanBypass()})
}

// Record notes how long a message took whose way Choose gave, and the pause since the one before.
func (n *Neighbour) Record(p Pairing, way Way, size int, took, pause time.Duration) {
	n.choosers[p].Record(way, size, took, pause)
}

// A chooser picks the way for one Pairing's messages from one neighbour, by how long
// each has lately taken for that size. It starts with a shared copy, or else the pipeline.
type chooser struct {
	classes [sizeClasses]contest
}

type contest struct {
	open    [rivals]bool
	records [rivals]record
	best    Way
	trial   int // transfers left in the current trial, which goes by tried
	tried   Way
	last    Way // of the last transfer recorded
	warmUp  int // transfers by it that are still to go uncounted
}

type record struct {
	recent [samples]float32 // nanoseconds for each byte
	median float32          // with the handicap
	pauses [samples]float32 // before each of those, in the same unit
	pause  float32          // the least of them
	next   uint8            // in recent
	known  bool             // recent has been filled
	rest   uint16           // transfers by the best way since this one's last trial
	// confirmed counts its trials since it was last the best. One verdict may rest on
	// cold pages or a busy moment, so the rest only doubles with each that agrees.
	confirmed uint8
}

func (c *chooser) contest(size int) *contest {
	return &c.classes[min(bits.Len(uint(size/minTimed))-1, sizeClasses-1)]
}

// sampling returns how many transfers of that size make a median, and how many a trial.
func sampling(size int) (median, trial int) {
	if size >= longBytes {
		return longSamples, longSamples
	}
	return samples, trialLength
}

// Choose returns the way for a message of at least MinDirect bytes, with no gaps
// at either end. It is Direct only if the sender is reachable.
func (c *chooser) Choose(size int, reachable bool) Way {
	return c.choose(size, [rivals]bool{Pipeline: true, Direct: reachable, Bypass: hw.CanBypass()})
}

// choose returns one of the open ways.
func (c *chooser) choose(size int, open [rivals]bool) Way {
	switch {
	case AlwaysDirect && open[Direct]:
		return Direct
	case AlwaysDirect && open[Shared]:
		return Shared
	}
	k := c.contest(size)
	if k.open != open {
		*k = contest{open: open}
		if open[Shared] {
			k.best = Shared
		}
	}
	_, length := sampling(size)
	for way := Pipeline; way < rivals && k.trial == 0; way++ {
		if r := &k.records[way]; open[way] && way != k.best && int(r.rest) >= k.restLength(way, length) {
			k.trial, k.tried = length, way
			r.rest, r.confirmed = 0, min(r.confirmed+1, uint8(bits.Len(maxRest)))
		}
	}
	if k.trial > 0 {
		k.trial--
		return k.tried
	}
	for way := range k.records {
		k.records[way].rest = min(k.records[way].rest+1, maxRest)
	}
	k.records[k.best].rest = 0
	return k.best
}

// cost is a way's median, and for a shared copy also the delay that it seems to cause.
func (k *contest) cost(way Way) float32 {
	r, pipeline := &k.records[way], &k.records[Pipeline]
	if delay := r.pause - pipeline.pause; way == Shared && delay > pipeline.pause/clearShare && delay < mostDelay*pipeline.median {
		return r.median + delay
	}
	return r.median
}

func (k *contest) restLength(way Way, trial int) int {
	r := &k.records[way]
	if !r.known && r.confirmed == 0 {
		return firstRest[way]
	}
	best := k.cost(k.best)
	loss := float32(trial) * (k.cost(way) - best) / max(best, 1e-9)
	return int(min(max(loss*trialShare, minRest), maxRest, float32(int(minRest)<<r.confirmed)/2))
}

// Record is the Neighbour's.
func (c *chooser) Record(way Way, size int, took, pause time.Duration) {
	k := c.contest(size)
	r := &k.records[way]
	count, trial := sampling(size)
	if way != k.last {
		k.last, k.warmUp = way, trial-count
	}
	if k.warmUp > 0 {
		k.warmUp--
		return
	}
	r.recent[r.next], r.pauses[r.next] = float32(took)/float32(size), float32(pause)/float32(size)
	r.next++
	if int(r.next) == count {
		r.next, r.known = 0, true
	}
	if !r.known {
		return
	}
	r.pause = slices.Min(r.pauses[:count])
	recent := r.recent
	slices.Sort(recent[:count])
	r.median = recent[count/2]
	if way != Pipeline {
		r.median *= handicap
	}

	best := k.best
	for way := range rivals {
		if k.records[way].known && k.cost(way) < k.cost(best) {
			best = way
		}
	}
	if best != k.best {
		k.records[k.best].confirmed, k.best = 0, best
	}
}
