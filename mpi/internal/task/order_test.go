package task

import (
	"io"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/job/placetest"
	"github.com/nempi/nempi/shmseg"
)

// An engine polls from its start, so a rank that is held up in Init may hear a notice before it has the
// counters. If it went on expecting that one, no wait for an absent member would ever end.
func TestANoticeThatComesBeforeTheCountersIsHeard(t *testing.T) {
	var counters [2]atomic.Uint32
	counterOf := func(rank int) *atomic.Uint32 { return &counters[rank] }
	var schedulers []*Scheduler
	var orders []*Order
	for rank, segment := range shmseg.OnHeap(placetest.Place(0, len(counters))) {
		e := ch3.New(placetest.Place(rank, len(counters)), segment, nil, nil)
		t.Cleanup(func() {
			e.Fail(io.EOF)
			e.Stop()
		})
		c := e.Channel(ch3.FirstContext, rank, []int32{0, 1})
		schedulers, orders = append(schedulers, NewScheduler(e)), append(orders, &Order{Channel: &c, Key: c.Context()})
	}
	early, late := schedulers[0], schedulers[1]
	early.CountNotices(0, counterOf)
	early.Break(orders[0])

	late.Lock()
	for late.loop.Poll() {
	}
	late.Unlock()
	late.CountNotices(1, counterOf)

	late.Lock()
	defer late.Unlock()
	require.ErrorIs(t, late.whyBroken(orders[1], 1), errs.Aborted)
	require.False(t, late.ExpectsNotice())
}
