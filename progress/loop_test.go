package progress

import (
	"runtime"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/nempi/nempi/internal/job/placetest"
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

func newRank(t *testing.T) *rank {
	p := placetest.Place(0, 1)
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

// waiter starts a goroutine, and returns once that is in Await. The channel
// closes when it has left.
func (r *rank) waiter(role Role, c Condition) (*Waiter, <-chan struct{}) {
	left := make(chan struct{})
	r.Lock()
	w, before := r.NewWaiter(), len(r.waiting)
	w.Role, w.Condition = role, c
	r.Unlock()
	go func() {
		r.locked(func() { r.Await(w) })
		close(left)
	}()
	r.reach(func() bool { return len(r.waiting) > before })
	return w, left
}

type flag struct{ atomic.Bool }

func (f *flag) Holds() bool { return f.Load() }

func TestSleepingPollerWakes(t *testing.T) {
	for name, wake := range map[string]func(*rank, *Waiter, *flag){
		"packet":    func(r *rank, w *Waiter, _ *flag) { r.post(func() { r.Signal(w) }) },
		"Signal":    func(r *rank, w *Waiter, _ *flag) { r.locked(func() { r.Signal(w) }) },
		"SignalAll": func(r *rank, _ *Waiter, _ *flag) { r.locked(r.SignalAll) },
		"condition": func(r *rank, _ *Waiter, f *flag) { f.Store(true); r.locked(r.Kick) },
	} {
		r, f := newRank(t), new(flag)
		w, left := r.waiter(Caller, f)
		r.reach(r.asleep)
		wake(r, w, f)
		<-left
		r.locked(func() { require.True(t, r.Alone(), name) })
	}
}

func TestPollerHandsOverInAnyOrder(t *testing.T) {
	for _, order := range [][]int{{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {1, 2, 0}, {2, 0, 1}, {2, 1, 0}} {
		r := newRank(t)
		var waiters [3]*Waiter
		var left [3]<-chan struct{}
		for i := range waiters {
			waiters[i], left[i] = r.waiter(Caller, nil)
		}
		for _, i := range order {
			r.reach(r.asleep)
			r.post(func() { r.Signal(waiters[i]) })
			<-left[i]
		}
		r.locked(func() { require.Nil(t, r.background.waiter, "the callers polled for each other") })
	}
}

func TestBystanderNeverPolls(t *testing.T) {
	r := newRank(t)
	bystander, left := r.waiter(Bystander, nil)
	r.locked(func() { require.Nil(t, r.poller) })
	caller, callerLeft := r.waiter(Caller, nil)
	r.post(func() { r.Signal(caller) })
	<-callerLeft
	r.locked(func() {
		require.Nil(t, r.poller)
		r.Signal(bystander)
	})
	<-left
}

func TestDisplacedServerIsStillServed(t *testing.T) {
	r, f := newRank(t), new(flag)
	_, left := r.waiter(Server, f)
	caller, callerLeft := r.waiter(Caller, nil)
	r.post(func() { r.Signal(caller) })
	<-callerLeft
	f.Store(true)
	r.doorbell.Ring()
	<-left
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
	r := newRank(t)
	displace := func() {
		r.Tend()
		w := r.NewWaiter()
		r.post(func() { r.Signal(w) })
		r.Await(w)
		r.Recycle(w)
	}
	for round := range 60 {
		r.locked(func() {
			r.unfinished++
			[]func(){r.Tend, r.Hurry, displace}[round%3]()
		})
		if round%4 == 1 {
			r.reach(r.asleep)
			r.locked(displace)
		}
		r.finish()
		if round%5 == 0 {
			r.reach(func() bool { return !r.background.ticking && r.poller == nil })
		}
	}
}

func TestStopEndsTheBackgroundInEveryState(t *testing.T) {
	for name, prepare := range map[string]func(*rank){
		"ticking": func(*rank) {},
		"asleep":  func(r *rank) { r.reach(r.asleep) },
		"idle": func(r *rank) {
			r.finish()
			r.reach(func() bool { return !r.background.ticking })
		},
	} {
		r := newRank(t)
		r.locked(func() { r.unfinished++; r.Tend() })
		prepare(r)
		r.Stop()
		r.locked(r.Hurry)
		require.NoError(t, goleak.Find(goleak.IgnoreAnyFunction("testing.(*T).Run")), name)
	}
}

func TestManyGoroutinesWaitAtOnce(t *testing.T) {
	const goroutines, waits = 16, 300
	r, answered := newRank(t), 0
	var all sync.WaitGroup
	for range goroutines {
		all.Go(func() {
			for range waits {
				r.Lock()
				w := r.NewWaiter()
				r.unfinished++
				go r.post(func() { answered++; r.unfinished--; r.Signal(w) })
				r.Await(w)
				r.Recycle(w)
				r.Unlock()
			}
		})
	}
	all.Wait()
	r.locked(func() { require.Equal(t, goroutines*waits, answered) })
}

func TestSpinsOnlyWhileTheAwakeRanksFitTheCores(t *testing.T) {
	p := placetest.Place(0, 3)
	segment := shmseg.OnHeap(p)[0]
	var l Loop
	l.Start(p, segment, nil)
	require.False(t, l.MaySpin())
	other := segment.Bell(2)
	other.Arm()
	require.True(t, l.MaySpin())
	other.Ring()
	require.False(t, l.MaySpin())
}
