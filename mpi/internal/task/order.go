package task

import (
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/internal/errs"
)

// This file keeps a communicator's collectives in order, and ends them on every rank once one cannot finish.
//
// The rank that gives a collective up, or finds that it needs an absent rank, sends
// each member a notice of the breach. That halts the collective and all later ones,
// and leaves the earlier ones to finish. A notice may come before its communicator is
// made, or after it is freed, so a rank keeps it under a key, for the rest of the job.

// An Order is a series of collectives that every member of a channel begins alike.
type Order struct {
	Channel *ch3.Channel
	// Key names it on every rank: the channel's context, or else a result of Derive.
	Key uint64
	// Origin, unless 0, is the key by which a member that has failed to make the communicator breaks it.
	Origin uint64
	// Partial is set if only some members take part, so that the failure of another ends nothing.
	Partial bool

	begun uint64
}

// Next returns the serial of a collective that begins. The first is 1. The caller holds the lock.
func (o *Order) Next() uint64 {
	o.begun++
	return o.begun
}

// Derive hashes a key and a number into a new key. Its top bit is set, so it is never a context.
func Derive(key, number uint64) uint64 {
	const odd, derived = 0xd6e8feb86659fd93, 1 << 63
	key *= odd
	key = (key ^ key>>32 + number) * odd
	return key ^ key>>29 | derived
}

// A collective's messages have the lowest bits of its serial in their tag, above bits that are its own to use.
const ownTagBits, serialBits = 5, 26

// Tag returns that of a message of the collective with the given serial.
func Tag(serial uint64, own int) int { return int(serial%(1<<serialBits))<<ownTagBits | own }

// A breach says why an Order's collectives cannot finish, from one of them on.
type breach struct {
	from   uint64 // a serial
	rank   int32  // of the job
	reason reason
}

// A reason is what the rank of a breach has done.
type reason uint8

const (
	gaveUp reason = iota
	finalized
	freed
)

func (b breach) err() error {
	switch b.reason {
	case finalized:
		return errs.New(errs.Closed, "rank %d of the job is in Finalize, and takes part in no more collectives", b.rank)
	case freed: // the ranks disagree on their calls; and mostly that one is on its way to Finalize
		return errs.New(errors.Join(errs.Arg, errs.Closed), "rank %d of the job has freed the communicator, and takes part in no more of its collectives", b.rank)
	default:
		return errs.New(errs.Aborted, "rank %d of the job gave up this collective or an earlier one, as when its context ends; go on with another communicator", b.rank)
	}
}

// A notice has the key, the serial, and then the rank above these bits and the reason.
const countedBit, rankShift = 1 << 8, 32

func (b breach) notice(key uint64) packet.Notice {
	return packet.Notice{Context: key, A: b.from, B: uint64(b.rank)<<rankShift | uint64(b.reason)}
}

// breaches are those that a Scheduler has heard of.
type breaches struct {
	earliest map[uint64]breach // by key
	troubled bool              // there is one, or some rank is absent
	unswept  bool              // messages of halted collectives may be among the unexpected
	latest   []packet.Notice   // see partingNotices

	// A collective through shared memory need not poll, and would miss a notice. So
	// a neighbour counts each in the receiver's counter, before it sends any.
	counterOf func(rank int) *atomic.Uint32 // nil for a rank of another host
	counted   *atomic.Uint32                // this rank's
	heard     uint32
}

// partingNotices is how many of its latest notices a rank repeats when it says that it is in
// Finalize. A breach is often why it has gone there, and the ranks that wait for it should
// name that breach, even if the original notice has not reached them yet.
const partingNotices = 8

// CountNotices gives the scheduler of a rank of the job each neighbour's counter. It comes before any task.
func (s *Scheduler) CountNotices(rank int, counterOf func(rank int) *atomic.Uint32) {
	s.counterOf, s.counted = counterOf, counterOf(rank)
}

// ExpectsNotice reports whether a neighbour's notice is on its way, which may explain why that
// rank has left. Once a rank has failed it returns false, as the notice may never come.
func (s *Scheduler) ExpectsNotice() bool { return s.counted.Load() != s.heard && !s.impaired() }

// untroubled reports that no Order can be broken.
func (s *Scheduler) untroubled() bool { return !s.troubled && s.counted.Load() == s.heard }

// pollsForNotice is enough to reach a notice behind a full queue, and a bound in case others keep sending.
const pollsForNotice = 1024

func (s *Scheduler) hearNotices() {
	for i := 0; i < pollsForNotice && s.ExpectsNotice() && s.loop.Poll(); i++ {
	}
}

// whyBroken returns why the collective with that serial cannot finish, or nil.
func (s *Scheduler) whyBroken(o *Order, serial uint64) error {
	if err := s.engine.MemberFailure(o.Channel); err != nil && !o.Partial {
		return err
	}
	if b, known := s.earliest[o.Origin]; known {
		s.announce(o, b) // so the member that lacks the communicator learns which messages to drop
	}
	if b, known := s.earliest[o.Key]; known && b.from <= serial {
		return b.err()
	}
	return nil
}

// review halts a collective that cannot finish.
func (s *Scheduler) review(t *Task) {
	if t.Order == nil || t.halted {
		return
	}
	if err := s.whyBroken(t.Order, t.Serial); err != nil {
		t.halt(err)
	}
}

func (s *Scheduler) reviewAll() {
	s.troubled = true
	for t := range s.live.All() {
		s.review(t)
	}
}

// halt stops a collective whose Order is broken. If its context has ended too, the error wraps both.
func (t *Task) halt(cause error) {
	if t.Context != nil {
		if ended := t.Context.Err(); ended != nil && !errors.Is(cause, ended) {
			cause = fmt.Errorf("%w, and %w", ended, cause)
		}
	}
	t.halted = true
	t.Stop(cause)
}

// breakOff halts a collective here with cause. It then tells every member to halt it too,
// naming the member that is to blame, and why.
func (t *Task) breakOff(cause error, member int, why reason) {
	s, o := t.scheduler, t.Order
	s.review(t)
	if !t.halted {
		t.halt(cause)
		s.announce(o, breach{t.Serial, o.Channel.Members()[member], why})
	}
}

// HaltForAbsent halts a collective that needs a member which has freed the
// communicator, or else is in Finalize.
func (t *Task) HaltForAbsent(member int, hasFreed bool) {
	b := breach{rank: t.channel.Members()[member], reason: finalized}
	if hasFreed {
		b.reason = freed
	}
	t.breakOff(b.err(), member, b.reason)
}

// Break halts o's collectives on every member, from the next that this rank would begin. It takes the lock.
func (s *Scheduler) Break(o *Order) {
	s.loop.Lock()
	defer s.engine.Unlock()
	s.announce(o, breach{o.begun + 1, o.Channel.Members()[o.Channel.Rank()], gaveUp})
}

// announce tells every member of a breach, unless it is old news.
func (s *Scheduler) announce(o *Order, b breach) {
	if s.engine.Refusal(nil) != nil || !s.record(o.Key, b) {
		return
	}
	members, me := o.Channel.Members(), o.Channel.Rank()
	s.notify(b.notice(o.Key), members[:me], members[me+1:])
}

func (s *Scheduler) notify(n packet.Notice, groups ...[]int32) {
	for _, ranks := range groups {
		for _, rank := range ranks {
			if counter := s.counterOf(int(rank)); counter != nil {
				counter.Add(1) // pairs with the Loads of counted
			}
		}
	}
	for _, ranks := range groups {
		for _, rank := range ranks {
			marked := n
			if s.counterOf(int(rank)) != nil {
				marked.B |= countedBit
			}
			s.engine.Notify(int(rank), marked)
		}
	}
}

// forward sends a member the notice of o's breach, before a halted collective takes back its
// send to that member. If that had not heard yet, it would blame this rank.
func (s *Scheduler) forward(o *Order, member int) {
	if b, known := s.earliest[o.Key]; known && member != o.Channel.Rank() && s.engine.Refusal(nil) == nil {
		s.notify(b.notice(o.Key), o.Channel.Members()[member:][:1])
	}
}

// record reports whether a breach is news, and then halts the collectives that it concerns.
func (s *Scheduler) record(key uint64, b breach) (news bool) {
	if old, known := s.earliest[key]; known && old.from <= b.from {
		return false
	}
	if s.earliest == nil {
		s.earliest = map[uint64]breach{}
	}
	s.earliest[key], s.unswept = b, true
	s.latest = append(s.latest[max(len(s.latest)+1-partingNotices, 0):], b.notice(key))
	s.engine.SetPartingNotices(s.latest)
	s.needPoll()
	s.reviewAll()
	return true
}

// IsLeftover reports whether a message is for a collective that has been halted. The caller holds the lock.
func (s *Scheduler) IsLeftover(m packet.Envelope) bool {
	if _, known := s.earliest[Derive(m.Key.Context, uint64(m.Key.Tag))]; known { // an Order of one tag
		return true
	}
	b, known := s.earliest[m.Key.Context]
	return known && (uint64(m.Key.Tag)>>ownTagBits-b.from)%(1<<serialBits) < 1<<(serialBits-1)
}

// listener is a Scheduler as a ch3.Listener.
type listener Scheduler

// Noticed may run before CountNotices, so the notice itself says whether its sender has counted it.
func (l *listener) Noticed(_ int, n packet.Notice) {
	if n.B&countedBit != 0 {
		l.heard++
	}
	(*Scheduler)(l).record(n.Context, breach{n.A, int32(n.B >> rankShift), reason(n.B)})
}

func (l *listener) Departure() { (*Scheduler)(l).reviewAll() }
