package lmt

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/nempi/nempi/internal/hw"
)

// shares runs transfers with the given microseconds for each way, and returns the share that went by each.
func shares(c *chooser, size, transfers int, reachable bool, costs [rivals]time.Duration) (share [rivals]float64) {
	for range transfers {
		way := c.Choose(size, reachable)
		c.Record(way, size, costs[way]*time.Microsecond, 0)
		share[way] += 1 / float64(transfers)
	}
	return share
}

// directShare is the share of direct copy, where bypassing never wins.
func directShare(c *chooser, size, transfers int, pipelined, direct time.Duration) float64 {
	return shares(c, size, transfers, true, [rivals]time.Duration{pipelined, direct, 2 * max(pipelined, direct)})[Direct]
}

func TestChooserSettlesOnTheFasterWay(t *testing.T) {
	assert.Equal(t, Pipeline, new(chooser).Choose(MinDirect, true))
	assert.Less(t, directShare(new(chooser), 1<<20, 10000, 50, 100), 0.02)
	assert.Greater(t, directShare(new(chooser), 1<<20, 10000, 100, 50), 0.98)
	assert.Less(t, directShare(new(chooser), 1<<20, 10000, 100, 99), 0.15, "a tie goes to the pipeline")
}

func TestChooserNoticesThatTheOtherWayHasBecomeFaster(t *testing.T) {
	var c chooser
	directShare(&c, 1<<20, 100, 50, 5000)
	directShare(&c, 1<<20, maxRest+2*trialLength, 50, 20)
	assert.Greater(t, directShare(&c, 1<<20, 1000, 50, 20), 0.95)
	directShare(&c, 1<<20, 2*trialLength, 50, 200)
	assert.Less(t, directShare(&c, 1<<20, 1000, 50, 200), 0.05)
}

func TestChooserIgnoresOneSlowTransfer(t *testing.T) {
	var c chooser
	directShare(&c, 1<<20, 100, 50, 100)
	c.Record(Pipeline, 1<<20, time.Second, 0)
	assert.Equal(t, Pipeline, c.Choose(1<<20, true))
}

func TestChooserKeepsSizesApart(t *testing.T) {
	var c chooser
	assert.Greater(t, directShare(&c, 1<<40, 1000, 100, 50), 0.9)
	assert.Less(t, directShare(&c, MinDirect, 1000, 50, 100), 0.1)
	assert.Equal(t, Direct, c.Choose(1<<40, true))
}

func TestChooserBypassesOnlyWhileThatIsFaster(t *testing.T) {
	var c chooser
	distant, shared := [rivals]time.Duration{300, 200, 100}, [rivals]time.Duration{50, 200, 100}
	if !hw.CanBypass() {
		assert.Zero(t, shares(&c, 1<<20, 1000, true, distant)[Bypass])
		return
	}
	assert.Greater(t, shares(&c, 1<<20, 10000, true, distant)[Bypass], 0.98)
	shares(&c, 1<<20, maxRest, true, shared)
	assert.Greater(t, shares(&c, 1<<20, 10000, true, shared)[Pipeline], 0.98)
	assert.Greater(t, shares(&c, MinDirect, 10000, false, distant)[Bypass], 0.98)
}

func TestChooserDropsDirectCopyOnceItIsNotAllowed(t *testing.T) {
	costs := [rivals]time.Duration{100, 50, 200}
	for before := range 4 * trialLength { // before, during and after its trial
		var c chooser
		shares(&c, 1<<20, before, true, costs)
		assert.Zero(t, shares(&c, 1<<20, 1000, false, costs)[Direct], "after %d transfers", before)
	}
}

func TestChooserDoesNotCountTransfersWhileTheCachesSettle(t *testing.T) {
	var c chooser
	directShare(&c, 1<<20, 100, 100, 50)
	for range 3 {
		c.Record(Pipeline, 1<<20, 100*time.Microsecond, 0)
		c.Record(Direct, 1<<20, time.Second, 0)
	}
	assert.Equal(t, Direct, c.contest(1<<20).best)
}

func TestCloseRivalsDoNotMakeTheChooserRetryALoser(t *testing.T) {
	const swings = 200
	var c chooser
	var bypassed float64
	for swing := range time.Duration(swings) {
		bypassed += shares(&c, 1<<20, 50, true, [rivals]time.Duration{50 + swing%2*20, 55, 200})[Bypass] / swings
	}
	assert.Less(t, bypassed, 0.01)
}

// sharedShare runs transfers of a shared pairing, each after a pause that depends on the way of the one before.
func sharedShare(took, pauses [rivals]time.Duration) (share float64) {
	const size, transfers = 64 << 10, 10000
	var c chooser
	last := Pipeline
	for range transfers {
		way := c.choose(size, [rivals]bool{Pipeline: true, Shared: true})
		c.Record(way, size, took[way], pauses[last])
		if last = way; way == Shared {
			share += 1.0 / transfers
		}
	}
	return share
}

func TestChooserCountsWhatASharedCopyCostsTheSenderAfterwards(t *testing.T) {
	type times = [rivals]time.Duration
	faster := times{Pipeline: 8000, Shared: 5000}
	assert.Greater(t, sharedShare(faster, times{Pipeline: 9000, Shared: 9000}), 0.98)
	assert.Less(t, sharedShare(times{Pipeline: 8000, Shared: 20000}, times{}), 0.02)
	assert.Less(t, sharedShare(faster, times{Pipeline: 9000, Shared: 30000}), 0.02)
	assert.Greater(t, sharedShare(faster, times{Pipeline: 1e6, Shared: 1.05e6}), 0.98, "the program's own time varies as much")
	assert.Greater(t, sharedShare(faster, times{Pipeline: 9000, Shared: 1e6}), 0.98, "the program has begun to do something else")
}
