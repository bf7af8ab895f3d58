package lmt

import (
	"math/bits"
	"slices"
	"time"
)

const (
	// MinDirect is the shortest message that may go by direct copy. A shorter one
	// fits in a copy buffer, and two system calls cost it more than they save.
	MinDirect = slots * slotBytes

	// sizeClasses are the powers of two from MinDirect. The last one takes all
	// that is longer, and far past any cache.
	sizeClasses = 9

	// A way's cost is the median of its last few transfers, apart from those
	// just after a change of way, while the caches settle. A trial has both.
	samples, trialLength = 5, samples + 2

	// From longBytes a transfer outlasts the caches' settling and most noise, and
	// a trial is dear. So it is just long enough to have a median.
	longBytes, longSamples = 4 << 20, 3

	// A slower way is tried again so seldom that its trials cost about 1/trialShare
	// of the time, within these bounds on the transfers between them.
	trialShare, minRest, maxRest = 200, 64, 8192

	// handicap makes direct copy win clearly. It has a cost that comes after the
	// clock stops: it leaves half the message in the sender's cache.
	handicap = 1.1
)

// AlwaysDirect makes every message go by direct copy that can. Only a test sets
// it, before it starts a rank.
var AlwaysDirect bool

// A chooser picks the way for messages from one neighbour, by how long each
// has lately taken for that size. The zero value starts with the pipeline.
type chooser struct {
	classes [sizeClasses]contest
}

type contest struct {
	records [2]record // by Way
	best    Way
	trial   int // transfers left in the other way's trial
	rest    int // transfers since its last one
	// confirmed counts its trials since it was last the best. One verdict may rest on
	// cold pages or a busy moment, so the rest only doubles with each that agrees.
	confirmed int

	last      Way // of the last transfer recorded
	unsettled int // transfers by it that are still to go uncounted
}

type record struct {
	recent [samples]float32 // nanoseconds for each byte
	median float32          // with the handicap
	next   int              // in recent
	filled bool
}

func (w Way) other() Way { return Pipeline + Direct - w }

func (c *chooser) contest(size int) *contest {
	return &c.classes[min(bits.Len(uint(size/MinDirect))-1, sizeClasses-1)]
}

// sampling returns how many transfers of that size make a median, and how many a trial.
func sampling(size int) (median, trial int) {
	if size >= longBytes {
		return longSamples, longSamples
	}
	return samples, trialLength
}

// Choose returns the way for a message of at least MinDirect bytes, which could go by either.
func (c *chooser) Choose(size int) Way {
	if AlwaysDirect {
		return Direct
	}
	k := c.contest(size)
	if _, length := sampling(size); k.trial == 0 && k.rest >= k.restLength(length) {
		k.trial, k.rest, k.confirmed = length, 0, min(k.confirmed+1, bits.Len(maxRest))
	}
	if k.trial > 0 {
		k.trial--
		return k.best.other()
	}
	k.rest++
	return k.best
}

func (k *contest) restLength(trial int) int {
	best, other := &k.records[k.best], &k.records[k.best.other()]
	if !other.filled && k.confirmed == 0 {
		return samples
	}
	loss := float32(trial) * (other.median - best.median) / max(best.median, 1e-9)
	return int(min(max(loss*trialShare, minRest), maxRest, float32(int(minRest)<<k.confirmed)/2))
}

// Record notes how long a message took whose way Choose gave.
func (c *chooser) Record(way Way, size int, took time.Duration) {
	k := c.contest(size)
	r := &k.records[way]
	count, trial := sampling(size)
	if way != k.last {
		k.last, k.unsettled = way, trial-count
	}
	if k.unsettled > 0 {
		k.unsettled--
		return
	}
	r.recent[r.next] = float32(took) / float32(size)
	r.next = (r.next + 1) % count
	r.filled = r.filled || r.next == 0
	if !r.filled {
		return
	}
	recent := r.recent
	slices.Sort(recent[:count])
	r.median = recent[count/2]
	if way == Direct {
		r.median *= handicap
	}
	if other := &k.records[k.best.other()]; other.filled && other.median < k.records[k.best].median {
		k.best, k.trial, k.rest, k.confirmed = k.best.other(), 0, 0, 0
	}
}
