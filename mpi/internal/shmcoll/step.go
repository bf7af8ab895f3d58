package shmcoll

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/race"
	"github.com/nempi/nempi/shmseg"
)

// A Group is one rank's end of a communicator's slots. Every member must run the
// same collectives on it, in the same order. Their errors give only the cause.
//
// Publishing step k says two things: my data for k is ready, and I have finished
// reading everyone's data for k-1. So a member may write for k, over its data
// for k-2, once everyone has published k-1.
type Group struct {
	table   *Table
	channel *ch3.Channel
	members []member
	// others is members without this rank. A line that another core has read may
	// have moved there, so a rank never reads back what it has published.
	others []member
	rank   int
	slot   int
	room   int // the most bytes that any member can write in one step

	closed atomic.Bool // set without mu, so that Close never waits for a collective

	mu      sync.Mutex // held for a whole collective, its Op included; no other lock is held meanwhile
	serial  uint64     // a hash of the communicator, and of how many collectives it has begun
	step    uint64
	reached uint64  // a step that everyone is known to have published
	awaited arrival // here, so that waiting allocates nothing

	// The collective in progress.
	what    uint64
	length  int
	elem    *layout.Type
	operand [inlineBytes / 8]uint64 // a short one of this rank's, while its result overwrites it
	spare   [16]uint64              // for the partial results of a short reduction
}

type member struct {
	flags *[flagsPerSlot]flag
	data  []byte // one half for even steps, and one for odd
	bell  shmseg.Bell
}

// An arrival is the condition that some members have published a step.
type arrival struct {
	members []member // those not yet seen to have
	step    uint64
	own     *shmseg.Bell
}

// Holds implements progress.Condition.
func (a *arrival) Holds() bool {
	for len(a.members) > 0 {
		if a.members[0].flags[a.step%flagsPerSlot].step.Load() < a.step { // pairs with the Store in raise
			return false
		}
		a.members = a.members[1:]
	}
	return true
}

// runningElsewhere reports whether every member that is still awaited is on another core.
func (a *arrival) runningElsewhere() bool {
	for i := range a.members {
		if m := &a.members[i]; !m.bell.Apart(a.own) && m.flags[a.step%flagsPerSlot].step.Load() < a.step {
			return false
		}
	}
	return true
}

// A kind tells collectives apart, so that ranks in different ones get an error.
type kind uint64

const (
	barrier kind = iota + 1
	bcast
	reduce
	allgather
	alltoall
)

// Everyone is the root that gives a reduction's result to every member.
const Everyone = -1

// Each of these odd numbers spreads one count over the 64 bits of a stamp.
const (
	perStep       = 0x9e3779b97f4a7c15
	perCollective = 0xbf58476d1ce4e5b9
	perContext    = 0x94d049bb133111eb
	perElemByte   = 0xd6e8feb86659fd93
)

// enter starts a collective. Unless it fails, the caller must leave.
func (b *Group) enter(k kind, root, bytes int, elem *layout.Type) error {
	if !b.closed.Load() { // a refusal must not wait for a collective that Close has let finish
		b.mu.Lock()
		if !b.closed.Load() && !b.channel.Engine().Refuses() {
			b.order()
			b.serial += perCollective
			b.what, b.length, b.elem = b.serial+(uint64(bytes)<<12|uint64(root+1)<<4|uint64(k)), bytes, elem
			return nil
		}
		b.mu.Unlock()
	}
	return cmp.Or(b.channel.Err(), errs.New(errs.Closed, "the communicator has been freed"))
}

func (b *Group) leave() {
	b.order()
	b.mu.Unlock()
}

// order shows the race detector that a collective comes between the rank's other
// calls, by taking their lock: it cannot see order that passes through another process.
func (b *Group) order() {
	if race.Enabled {
		_ = b.channel.Err()
	}
}

// stamp differs from step to step, so that a flag which Close has only
// renumbered is never taken for a collective. By the serial, a member that
// an error has put out of step takes no other collective's data for its own.
func (b *Group) stamp() uint64 { return b.what + b.step*perStep }

// advance starts the next step, once this rank may write for it.
func (b *Group) advance() error {
	if b.reached < b.step {
		if err := b.awaitEveryone(); err != nil {
			return err
		}
	}
	b.step++
	return nil
}

// area returns the n bytes that a member writes in a step.
func (b *Group) area(member int, step uint64, n int) []byte {
	m := &b.members[member]
	if n <= inlineBytes {
		return m.flags[step%flagsPerSlot].inline[:n]
	}
	return m.data[int(step%2)*len(m.data)/2:][:n]
}

// publish ends this rank's writing for the step. The last member to publish
// wakes the others, and so does one whose data they wait for alone.
func (b *Group) publish(awaitedAlone bool) {
	b.members[b.rank].flags[b.step%flagsPerSlot].raise(b.step, b.stamp(), uint64(b.elem.Sig()))
	// Everyone stores before looking, so at least the last one sees them all.
	b.awaited.members, b.awaited.step = b.others, b.step
	if b.awaited.Holds() {
		b.reached = b.step
	}
	if awaitedAlone || b.reached == b.step {
		b.ringAll()
	}
}

func (f *flag) raise(step, stamp, sig uint64) {
	f.what, f.sig = stamp, sig
	f.step.Store(step)
}

func (b *Group) ringAll() {
	for i := range b.others {
		b.others[i].bell.Ring()
	}
}

func (b *Group) await(members []member) error {
	b.awaited.members, b.awaited.step = members, b.step
	if b.awaited.Holds() {
		return nil
	}
	return b.channel.Await(context.Background(), &b.awaited, b.awaited.runningElsewhere)
}

func (b *Group) awaitEveryone() error {
	if b.reached < b.step {
		if err := b.await(b.others); err != nil {
			return err
		}
		b.reached = b.step
	}
	return nil
}

// meet publishes, and returns once everyone's data for the step may be read.
func (b *Group) meet() error {
	b.publish(false)
	err := b.awaitEveryone()
	for i := 0; i < len(b.members) && err == nil; i++ {
		if i != b.rank {
			err = b.agrees(i)
		}
	}
	return err
}

// agrees checks that a member which has published the step is in the same collective.
func (b *Group) agrees(member int) error {
	f := &b.members[member].flags[b.step%flagsPerSlot]
	if f.what == b.stamp() && (layout.Sig(f.sig) == b.elem.Sig() || b.elem.Accepts(layout.Sig(f.sig), b.length)) {
		return nil
	}
	if f.what != b.stamp() {
		return errs.New(errs.Arg, "rank %d passed another root or length, or is in another collective, or has left this one; run with mpirun -check to see which", member)
	}
	return errs.New(errs.TypeMismatch, "rank %d passed %v, and this rank %s", member, layout.Sig(f.sig), b.elem.Name())
}
