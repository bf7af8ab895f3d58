package shmseg

import (
	"math"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/job/placetest"
)

// onBothKinds runs a test on the heap's bells, and on a mapping's.
func onBothKinds(t *testing.T, test func(*testing.T, *Segment)) {
	t.Run("heap", func(t *testing.T) { test(t, OnHeap(placetest.Place(0, 2))[0]) })
	t.Run("mapped", func(t *testing.T) { test(t, create(t, 2)) })
}

func TestRingBeforeSleepIsKept(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *Segment) {
		bell := s.Bell(1)
		bell.Ring()
		require.Zero(t, bell.Sleepers())
		nap := bell.Arm()
		require.Equal(t, 1, bell.Sleepers())
		bell.Ring()
		require.Zero(t, bell.Sleepers())
		bell.Sleep(nap)
		require.Zero(t, bell.Sleepers())
	})
}

func TestAnOldNapCannotEndANewOne(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *Segment) {
		bell := s.Bell(1)
		bell.state.Store(math.MaxUint32 &^ napFlags) // the next nap's count wraps
		old, current := bell.Arm(), bell.Arm()
		bell.Sleep(old)
		bell.Disarm(old)
		require.Equal(t, 1, bell.Sleepers())
		bell.Disarm(current)
		require.Zero(t, bell.Sleepers())
	})
}

func TestWakerStoppedHalfWayLeavesTheBellArmed(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *Segment) {
		bell := s.Bell(1)
		nap := bell.Arm()
		var sleeper sync.WaitGroup
		sleeper.Go(func() { bell.Sleep(nap) })
		bell.state.Or(rung) // all that the first waker did
		bell.Ring()
		sleeper.Wait()
		require.Zero(t, bell.Sleepers())
	})
}

// Two ranks take turns, and each sleeps until it is its own: one lost ring hangs both.
func TestNoRingIsLost(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *Segment) {
		turns := int64(20000)
		if Flavour != "futex" && s.file != nil {
			turns = 200 // each takes a timed sleep
		}
		var turn atomic.Int64
		var ranks sync.WaitGroup
		for local := range 2 {
			own, other := s.Bell(local), s.Bell(1-local)
			ranks.Go(func() {
				for mine := int64(local); mine < turns; mine += 2 {
					for turn.Load() != mine {
						if nap := own.Arm(); turn.Load() == mine {
							own.Disarm(nap)
						} else {
							own.Sleep(nap)
						}
					}
					turn.Add(1)
					other.Ring()
				}
			})
		}
		ranks.Wait()
		bell := s.Bell(0)
		require.Zero(t, bell.Sleepers())
	})
}
