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

// An engine polls from its start, so a rank that is held up in Init may take a notice in before it has a scheduler,
// or the counters. If it went on expecting that one, no wait for an absent member would ever end.
func TestANoticeThatComesDuringInitIsHeard(t *testing.T) {
	for name, hasScheduler := range map[string]bool{"before the scheduler": false, "before the counters": true} {
		t.Run(name, func(t *testing.T) {
			var counters [2]atomic.Uint32
			counterOf := func(rank int) *atomic.Uint32 { return &counters[rank] }
			engines, orders := newPair(t)
			var late *Scheduler
			if hasScheduler {
				late = NewScheduler(engines[1])
			}
			early := NewScheduler(engines[0])
			early.CountNotices(0, counterOf)
			early.Break(orders[0])

			engines[1].Locked(func(in ch3.Held) {
				for in.Loop().Poll() {
				}
			})
			if !hasScheduler {
				late = NewScheduler(engines[1])
			}
			late.CountNotices(1, counterOf)

			late.Lock()
			defer late.Unlock()
			require.ErrorIs(t, late.whyBroken(orders[1], 1), errs.Aborted)
			require.False(t, late.ExpectsNotice())
		})
	}
}

func newPair(t *testing.T) (engines []*ch3.Engine, orders []*Order) {
	for rank, segment := range shmseg.OnHeap(placetest.Place(0, 2)) {
		e := ch3.New(placetest.Place(rank, 2), segment, nil, nil)
		t.Cleanup(func() {
			e.Fail(io.EOF)
			e.Stop()
		})
		c := e.Channel(ch3.FirstContext, rank, []int32{0, 1})
		engines, orders = append(engines, e), append(orders, &Order{Channel: &c, Key: c.Context()})
	}
	return engines, orders
}
