package progress

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/internal/job/placetest"
	"github.com/nempi/nempi/internal/seeded"
	"github.com/nempi/nempi/shmseg"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A rank is a Loop whose work is the functions that others post to it.
type rank struct {
	Loop
	doorbell   shmseg.Bell
	mail       chan func()
	unfinished int
}

type source rank

func (s *source) Unfinished() bool { return s.unfinished > 0 }

func (s *source) Poll() bool {
	select {
	case f := <-s.mail:
		f()
		return true
	default:
		return false
	}
}

func newRank(t interface{ Cleanup(func()) }, size int) *rank {
	p := placetest.Place(0, size)
	segment := shmseg.OnHeap(p)[0]
	r := &rank{doorbell: segment.Bell(0), mail: make(chan func(), 100)}
	r.Start(p, segment, (*source)(r))
	t.Cleanup(r.Stop)
	return r
}

// post has f run by whoever polls, as a packet from another rank would be.
func (r *rank) post(f func()) {
	r.mail <- f
	r.doorbell.Ring()
}

func (r *rank) locked(f func()) {
	r.Lock()
	defer r.Unlock()
	f()
}

// reach returns once state, which runs under the lock, is true.
func (r *rank) reach(state func() bool) {
	for reached := false; !reached; runtime.Gosched() {
		r.locked(func() { reached = state() })
	}
}

func (r *rank) asleep() bool { return r.doorbell.Sleepers() == 1 }

// A wait is a goroutine's call of Await. The lock guards it.
type wait struct {
	*Waiter
	over bool
	left chan struct{} // closes when Await has returned
	err  error
}

type flag struct{ atomic.Bool }

func (f *flag) Holds() bool { return f.Load() }

// await returns when w is ended, or its condition holds. The caller holds the lock.
func (r *rank) await(ctx context.Context, w *wait, role Role, c Condition) {
	w.err = r.Await(ctx, &Goal{
		Role:    role,
		Reached: func() bool { return w.over || c != nil && c.Holds() },
		Enlist:  func(waiter *Waiter) { w.Waiter, waiter.Condition = waiter, c },
	})
}

func (r *rank) end(w *wait) {
	if w.over = true; w.Waiter != nil {
		r.Signal(w.Waiter)
	}
}

// waiter starts a goroutine, and returns once that has enlisted.
func (r *rank) waiter(ctx context.Context, role Role, c Condition) *wait {
	w := &wait{left: make(chan struct{})}
	go func() {
		r.locked(func() { r.await(ctx, w, role, c) })
		close(w.left)
	}()
	r.reach(func() bool { return w.Waiter != nil })
	return w
}

// answer ends a wait as a packet would, and returns once its goroutine has left.
func (r *rank) answer(w *wait) {
	r.post(func() { r.end(w) })
	<-w.left
}

// call is a whole wait that is answered at once. The caller holds the lock.
func (r *rank) call() *wait {
	w := new(wait)
	r.post(func() { r.end(w) })
	r.await(context.Background(), w, Caller, nil)
	return w
}

func TestABriefWaitNeverEnlists(t *testing.T) {
	r := newRank(t, 1)
	r.Stop()
	r.locked(func() { require.Nil(t, r.call().Waiter) })
}

func TestSleepingPollerWakes(t *testing.T) {
	for name, wake := range map[string]func(*rank, *wait, *flag){
		"packet":    func(r *rank, w *wait, _ *flag) { r.post(func() { r.end(w) }) },
		"Signal":    func(r *rank, w *wait, _ *flag) { r.locked(func() { r.end(w) }) },
		"SignalAll": func(r *rank, w *wait, _ *flag) { r.locked(func() { w.over = true; r.SignalAll() }) },
		"condition": func(r *rank, _ *wait, f *flag) { f.Store(true); r.locked(r.Kick) },
	} {
		r, f := newRank(t, 1), new(flag)
		w := r.waiter(t.Context(), Caller, f)
		r.reach(r.asleep)
		wake(r, w, f)
		<-w.left
		require.NoError(t, w.err, name)
	}
}

func TestAContextEndsAWaitInEveryState(t *testing.T) {
	for name, prepare := range map[string]func(*rank){
		"polling": func(*rank) {},
		"asleep":  func(r *rank) { r.reach(r.asleep) },
		"parked": func(r *rank) {
			other := r.waiter(context.Background(), Caller, nil)
			t.Cleanup(func() { r.answer(other) })
		},
		"flooded": func(r *rank) {
			var again func()
			again = func() { r.post(again) }
			again()
		},
	} {
		r := newRank(t, 1)
		ctx, cancel := context.WithCancel(t.Context())
		w := r.waiter(ctx, Caller, nil)
		prepare(r)
		cancel()
		<-w.left
		require.ErrorIs(t, w.err, context.Canceled, name)
	}
}

func TestPollerHandsOverInAnyOrder(t *testing.T) {
	for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		r := newRank(t, 1)
		r.Stop() // so that the callers must poll for each other
		var waits [3]*wait
		for i := range waits {
			waits[i] = r.waiter(t.Context(), Caller, nil)
		}
		for _, i := range order {
			r.reach(r.asleep)
			r.answer(waits[i])
		}
	}
}

func TestAnIdleWaiterIsSeldomWokenAndStillServed(t *testing.T) {
	r := newRank(t, 1)
	idle := r.waiter(t.Context(), Caller, nil)
	r.locked(func() {
		for range 2 * mostHandOvers {
			r.call()
		}
		// Whether a call enlists would not tell: it also does when the timer wants the lock.
		require.Nil(t, r.poller, "the next call would have to displace it")
	})
	r.answer(idle)
}

func TestBystanderNeverPolls(t *testing.T) {
	r := newRank(t, 1)
	r.Stop()
	bystander := r.waiter(t.Context(), Bystander, nil)
	r.locked(func() { require.Nil(t, r.poller) })
	r.answer(r.waiter(t.Context(), Caller, nil))
	r.locked(func() {
		require.Nil(t, r.poller)
		r.end(bystander)
	})
	<-bystander.left
}

func TestDisplacedServerIsStillServed(t *testing.T) {
	r, f := newRank(t, 1), new(flag)
	server := r.waiter(t.Context(), Server, f)
	r.answer(r.waiter(t.Context(), Caller, nil))
	f.Store(true)
	r.doorbell.Ring()
	<-server.left
}

type counted struct {
	flag
	looks *int
}

func (c *counted) Holds() bool {
	*c.looks++
	return c.Load()
}

func TestAPollLooksAtOneIdleCondition(t *testing.T) {
	r, looks := newRank(t, 1), 0
	var conditions [100]counted
	var waits []*wait
	for i := range conditions {
		conditions[i].looks = &looks
		waits = append(waits, r.waiter(t.Context(), Caller, &conditions[i]))
	}
	r.locked(func() {
		before := looks
		r.Poll()
		require.LessOrEqual(t, looks, before+1)
	})
	for i, w := range waits {
		conditions[i].Store(true)
		r.doorbell.Ring()
		<-w.left
	}
}

// finish posts the end of one piece of unfinished work, and waits until it has been polled for.
func (r *rank) finish() {
	done := make(chan struct{})
	r.post(func() {
		r.unfinished--
		close(done)
	})
	<-done
}

func TestBackgroundFinishesWhatTheProgramLeaves(t *testing.T) {
	r := newRank(t, 1) // with no peers, only the work keeps the timer going
	displace := func() {
		r.EnsureProgress()
		r.call()
	}
	for round := range 60 {
		r.locked(func() {
			r.unfinished++
			[]func(){r.EnsureProgress, r.Hurry, displace}[round%3]()
		})
		if round%4 == 1 {
			r.reach(r.asleep)
			r.locked(displace)
		}
		r.finish()
		if round%5 == 0 {
			r.reach(func() bool { return r.background.period == 0 && r.poller == nil })
		}
	}
}

func TestARankThatNeverCallsIsStillPolledFor(t *testing.T) {
	r := newRank(t, 2)
	for range 3 {
		polled := make(chan struct{})
		r.post(func() { close(polled) })
		<-polled
		r.locked(func() { r.call() })
	}
}

func TestStopEndsTheBackgroundInEveryState(t *testing.T) {
	for name, prepare := range map[string]func(*rank){
		"ticking": func(*rank) {},
		"asleep":  func(r *rank) { r.reach(r.asleep) },
		"idle": func(r *rank) {
			r.finish()
			r.reach(func() bool { return r.background.period != busyPeriod })
		},
	} {
		r := newRank(t, 1)
		r.locked(func() { r.unfinished++; r.EnsureProgress() })
		prepare(r)
		r.Stop()
		r.locked(r.Hurry)
		require.NoError(t, goleak.Find(goleak.IgnoreAnyFunction("testing.(*T).Run")), name)
	}
}

// Waits of every role begin and end in any order, each in any way. One that is
// forgotten hangs the test.
func TestWaitsUnderRandomInterleavings(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		r := newRank(t, rapid.IntRange(1, 2).Draw(t, "ranks"))
		var ends []func()
		end := func(i int) {
			ends[i]()
			ends = slices.Delete(ends, i, i+1)
		}
		t.Repeat(map[string]func(*rapid.T){
			"wait": func(t *rapid.T) {
				ctx, cancel := context.WithCancel(context.Background())
				f, how := new(flag), rapid.IntRange(0, 3).Draw(t, "how it ends")
				r.locked(func() { r.unfinished++; r.EnsureProgress() })
				w := r.waiter(ctx, Role(rapid.IntRange(0, int(roles)-1).Draw(t, "role")), []Condition{f, nil, nil, nil}[how])
				ends = append(ends, func() {
					defer cancel()
					[]func(){
						func() { f.Store(true); r.doorbell.Ring() },
						func() { r.post(func() { r.end(w) }) },
						func() { r.locked(func() { r.end(w) }) },
						cancel,
					}[how]()
					<-w.left
					require.Equal(t, how == 3, w.err != nil)
					r.locked(func() { r.unfinished-- })
				})
			},
			"end": func(t *rapid.T) {
				if len(ends) > 0 {
					end(rapid.IntRange(0, len(ends)-1).Draw(t, "which"))
				}
			},
			"brief calls": func(t *rapid.T) {
				for range rapid.IntRange(1, 2*leastHandOvers).Draw(t, "calls") {
					r.locked(func() { r.call() })
				}
			},
		})
		for len(ends) > 0 {
			end(0)
		}
	})
}

func TestManyGoroutinesWaitAtOnce(t *testing.T) {
	const goroutines, waits = 16, 300
	r, answered := newRank(t, 1), 0
	var all sync.WaitGroup
	for range goroutines {
		all.Go(func() {
			for range waits {
				r.locked(func() {
					w := new(wait)
					go r.post(func() { answered++; r.end(w) })
					r.await(context.Background(), w, Caller, nil)
				})
			}
		})
	}
	all.Wait()
	r.locked(func() { require.Equal(t, goroutines*waits, answered) })
}

func TestOversubscribedOnlyWhileTheAwakeRanksOutnumberTheCores(t *testing.T) {
	p := placetest.Place(0, 3)
	segment := shmseg.OnHeap(p)[0]
	var l Loop
	l.Start(p, segment, new(source))
	defer l.Stop()
	require.True(t, l.oversubscribed())
	other := segment.Bell(2)
	other.Arm()
	require.False(t, l.oversubscribed())
	other.Ring()
	require.True(t, l.oversubscribed())
}
