package shmseg

import (
	"sync"
	"sync/atomic"

	"github.com/nempi/nempi/internal/hw"
)

// bellWords is one rank's part of the bells.
//
//	0    state    bit 0, armed: the rank is asleep, or about to be; bit 1: rung; then a count of naps
//	4    idle     it has yielded its core, and has not been rung since
//	8    core     the core that it last yielded, plus one
//	128  asleep   in local rank 0 only: how many states are armed
type bellWords struct {
	// The rank sets armed. A waker sets rung, so that a sleep that has not yet
	// begun never does; wakes the rank; and only then ends the nap, clearing
	// both. So a waker that is stopped half way leaves the bell armed for the next.
	state atomic.Uint32
	// Hints, for spinning and for placing threads. The rank sets both as it yields for
	// want of work, and whoever rings clears idle. Nothing depends on their truth.
	idle, core atomic.Uint32
	_          [hw.Apart - 12]byte
	// Whoever ends a nap lowers this, so a rank that was rung and is waiting
	// for a core counts as awake.
	asleep atomic.Int32
	_      [hw.Apart - 4]byte
}

const (
	armed, rung = 1, 2
	napFlags    = armed | rung
)

type bells struct {
	words Table[bellWords]
	rooms []room // on the heap only
}

// A room stands in for a futex where the ranks are goroutines.
type room struct {
	sync.Mutex
	rung sync.Cond
}

func newRooms(n int) []room {
	rooms := make([]room, n)
	for i := range rooms {
		rooms[i].rung.L = &rooms[i].Mutex
	}
	return rooms
}

// A Bell wakes one rank. The rank arms it, looks once more for work, and
// sleeps; others publish work with an atomic write, and then ring. Since both
// sides write before they read, one of them always sees the other.
type Bell struct {
	state, idle, core *atomic.Uint32
	sleepers          *atomic.Int32
	room              *room
}

// A Nap names one sleep, from Arm until it is rung or disarmed.
type Nap uint32

// Bell returns the bell of the rank with that local rank.
func (s *Segment) Bell(local int) Bell {
	w := &s.bells.words[local]
	b := Bell{state: &w.state, idle: &w.idle, core: &w.core, sleepers: &s.bells.words[0].asleep}
	if s.bells.rooms != nil {
		b.room = &s.bells.rooms[local]
	}
	return b
}

// Ring wakes the rank if it sleeps, and costs one cache hit if it does not.
func (b *Bell) Ring() {
	if b.state.Load()&armed|b.idle.Load() != 0 { // pairs with the Or in Arm
		b.wake()
	}
}

func (b *Bell) wake() {
	hw.Release(b.idle, 0)
	state := b.state.Load()
	if state&armed == 0 {
		return
	}
	// If this fails the nap is rung already, or over; a later one was armed
	// after the caller's write, and will see it.
	b.state.CompareAndSwap(state, state|rung)
	if b.room == nil {
		futexWake(b.state)
	} else {
		b.room.Lock()
		b.room.rung.Broadcast()
		b.room.Unlock()
	}
	b.Disarm(Nap(state))
}

// Arm announces a sleep, and ends any earlier one. Only the bell's own rank
// calls it, one goroutine at a time.
func (b *Bell) Arm() Nap {
	b.Ring()
	b.sleepers.Add(1)
	return Nap(b.state.Or(armed) | armed)
}

// Disarm ends a nap without waking anyone, unless it is over already.
func (b *Bell) Disarm(nap Nap) {
	for {
		state := b.state.Load()
		if state|napFlags != uint32(nap)|napFlags {
			return
		}
		if b.state.CompareAndSwap(state, (state|napFlags)+1) {
			b.sleepers.Add(-1)
			return
		}
	}
}

// Sleep returns once the bell has been rung, with the nap over.
func (b *Bell) Sleep(nap Nap) {
	if b.room == nil {
		futexWait(b.state, uint32(nap))
	} else {
		b.room.Lock()
		for b.state.Load() == uint32(nap) {
			b.room.rung.Wait()
		}
		b.room.Unlock()
	}
	b.Disarm(nap)
}

// Armed reports whether the rank is about to sleep, so that whatever cannot
// ring by itself, as a socket cannot, must now be watched.
func (b *Bell) Armed() bool { return b.state.Load()&armed != 0 }

// Sleepers returns about how many of the host's ranks are asleep.
func (b *Bell) Sleepers() int { return int(b.sleepers.Load()) }

// Yielding notes that the bell's rank is about to give up that core for want of work.
func (b *Bell) Yielding(core int) {
	hw.Release(b.core, uint32(core+1))
	hw.Release(b.idle, 1)
}

// Idle reports whether the rank seems to have nothing to do.
func (b *Bell) Idle() bool { return b.idle.Load() != 0 }

// Apart reports whether two ranks seem to be on different cores.
func (b *Bell) Apart(other *Bell) bool {
	mine, theirs := b.core.Load(), other.core.Load()
	return mine != theirs && mine != 0 && theirs != 0
}

// Whereabouts returns the core that the rank seems to be on, if it seems to be awake.
func (b *Bell) Whereabouts() (core int, awake bool) {
	core = int(b.core.Load()) - 1
	return core, core >= 0 && b.state.Load()&armed == 0
}
