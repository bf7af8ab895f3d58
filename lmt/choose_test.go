package lmt

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// directShare runs transfers with the given microseconds for each way, and returns the share that went by direct copy.
func directShare(c *chooser, size, transfers int, pipelined, direct time.Duration) (share float64) {
	for range transfers {
		way := c.Choose(size)
		c.Record(way, size, []time.Duration{Pipeline: pipelined, Direct: direct}[way]*time.Microsecond)
		if way == Direct {
			share += 1 / float64(transfers)
		}
	}
	return share
}

func TestChooserSettlesOnTheFasterWay(t *testing.T) {
	assert.Equal(t, Pipeline, new(chooser).Choose(MinDirect))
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
	c.Record(Pipeline, 1<<20, time.Second)
	assert.Equal(t, Pipeline, c.Choose(1<<20))
}

func TestChooserKeepsSizesApart(t *testing.T) {
	var c chooser
	assert.Greater(t, directShare(&c, 1<<40, 1000, 100, 50), 0.9)
	assert.Less(t, directShare(&c, MinDirect, 1000, 50, 100), 0.1)
	assert.Equal(t, Direct, c.Choose(1<<40))
}

func TestChooserDoesNotCountTransfersWhileTheCachesSettle(t *testing.T) {
	var c chooser
	directShare(&c, 1<<20, 100, 100, 50)
	for range 3 {
		c.Record(Pipeline, 1<<20, 100*time.Microsecond)
		c.Record(Direct, 1<<20, time.Second)
	}
	assert.Equal(t, Direct, c.contest(1<<20).best)
}
