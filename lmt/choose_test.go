package lmt

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// copiedShare runs transfers with the given cost for each way, and returns the share that went by direct copy.
func copiedShare(c *chooser, size, transfers int, pipelined, copied time.Duration) float64 {
	count := 0
	for range transfers {
		way := c.Choose(size)
		c.Record(way, size, []time.Duration{Pipelined: pipelined, Copied: copied}[way]*time.Microsecond)
		if way == Copied {
			count++
		}
	}
	return float64(count) / float64(transfers)
}

func TestChooserSettlesOnTheFasterWay(t *testing.T) {
	assert.Equal(t, Pipelined, new(chooser).Choose(MinDirect))
	assert.Less(t, copiedShare(new(chooser), 1<<20, 10000, 50, 100), 0.02)
	assert.Greater(t, copiedShare(new(chooser), 1<<20, 10000, 100, 50), 0.98)
	assert.Less(t, copiedShare(new(chooser), 1<<20, 10000, 100, 99), 0.15, "a tie goes to the pipeline")
}

func TestChooserNoticesThatTheOtherWayHasBecomeFaster(t *testing.T) {
	var c chooser
	copiedShare(&c, 1<<20, 100, 50, 5000)
	copiedShare(&c, 1<<20, maxRest+2*trialLength, 50, 20)
	assert.Greater(t, copiedShare(&c, 1<<20, 1000, 50, 20), 0.95)
	copiedShare(&c, 1<<20, 2*trialLength, 50, 200)
	assert.Less(t, copiedShare(&c, 1<<20, 1000, 50, 200), 0.05)
}

func TestChooserIgnoresOneSlowTransfer(t *testing.T) {
	var c chooser
	copiedShare(&c, 1<<20, 100, 50, 100)
	c.Record(Pipelined, 1<<20, time.Second)
	assert.Equal(t, Pipelined, c.Choose(1<<20))
}

func TestChooserKeepsSizesApart(t *testing.T) {
	var c chooser
	assert.Greater(t, copiedShare(&c, 1<<40, 1000, 100, 50), 0.9)
	assert.Less(t, copiedShare(&c, MinDirect, 1000, 50, 100), 0.1)
	assert.Equal(t, Copied, c.Choose(1<<40))
}
