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

	// A way's cost is the median of its last few transfers.
	samples = 5

	// trialLength lets the caches settle on a way before its samples are taken.
	trialLength = samples + 2

	// The slower way is tried again so seldom that trials cost about 1/trialShare
	// of the time, within these bounds on the transfers between them.
	trialShare, minRest, maxRest = 200, 64, 8192

	// directHandicap makes direct copy win clearly: it leaves half the message
	// in the sender's cache, and the receiver pays for that after the clock stops.
	directHandicap = 1.1
)

// A Way is how a large message's bytes move.
type Way uint8

// The ways.
const (
	Pipelined Way = iota
	Copied
)

// A chooser picks the way for messages from one neighbour, by how long each
// has lately taken for that size. The zero value starts with the pipeline.
type chooser struct {
	classes [sizeClasses]contest
}

type contest struct {
	costs [2]record
	best  Way
	rest  int // transfers by the best way since the last trial
	trial int // transfers left in the current trial, which goes by tried
	tried Way
	// confirmed counts the trials since best changed. One verdict may rest on cold
	// pages or a busy moment, so the rest only doubles with each that agrees.
	confirmed int
}

type record struct {
	recent [samples]float32 // nanoseconds for each byte
	count  int
	median float32
}

func (c *chooser) contest(size int) *contest {
	return &c.classes[min(bits.Len(uint(size/MinDirect))-1, sizeClasses-1)]
}

// Choose returns the way for a message of at least MinDirect bytes.
func (c *chooser) Choose(size int) Way {
	k := c.contest(size)
	if k.trial == 0 && k.rest >= k.restLength() {
		k.trial, k.rest, k.tried = trialLength, 0, 1-k.best
		k.confirmed = min(k.confirmed+1, bits.Len(maxRest))
	}
	if k.trial > 0 {
		k.trial--
		return k.tried
	}
	k.rest++
	return k.best
}

func (k *contest) restLength() int {
	best, other := &k.costs[k.best], &k.costs[1-k.best]
	if other.count == 0 {
		return samples
	}
	loss := trialLength * (other.median - best.median) / max(best.median, 1e-9)
	return int(min(max(loss*trialShare, minRest), maxRest, float32(int(minRest)<<k.confirmed)/2))
}

// Record notes how long a message of at least MinDirect bytes took.
func (c *chooser) Record(way Way, size int, took time.Duration) {
	k := c.contest(size)
	r := &k.costs[way]
	r.recent[r.count%samples] = float32(took) / float32(size)
	r.count++
	recent := r.recent
	known := recent[:min(r.count, samples)]
	slices.Sort(known)
	r.median = known[len(known)/2]

	best := Pipelined
	if direct := &k.costs[Copied]; direct.count >= samples && direct.median*directHandicap < k.costs[Pipelined].median {
		best = Copied
	}
	if best != k.best {
		k.best, k.confirmed = best, 0
	}
}
