package ch3

import (
	"context"
	"fmt"
	"slices"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/ch3/unexpected"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
)

// This file ends the operations that need an absent rank: one that has departed
// into Finalize, or has failed.
//
// A rank that departs tells only those that have asked, so Finalize costs no packet
// for each pair. A rank asks a peer once, when it first needs that for more than a moment.
// A failure is announced by the launcher (failed.go).

// absences are what an engine knows of absent ranks, itself included.
type absences struct {
	departed bool    // this rank is in Finalize
	parted   bool    // it has ended all its sending
	failed   []*peer // in the order in which they were announced
	news     int     // rises whenever a request may have become hopeless
	listener Listener
	early    []notice        // those that came before the listener
	parting  []packet.Notice // see Held.SetPartingNotices
}

type notice struct {
	from int
	packet.Notice
}

// A presence is one peer's part of absences.
type presence struct {
	asked, departed, failed bool // this rank has sent it an Ask; it is in Finalize; it has failed
	asks, owed, told        bool // it has sent this rank an Ask; the answer is due; the answer has left
}

// A Listener is the layer above, as it hears of other ranks. Its methods run under the lock.
type Listener interface {
	// Noticed gives it what a rank has passed to Notify.
	Noticed(from int, n packet.Notice)
	// Departure says that another rank has departed or failed.
	Departure()
}

// Listen sets the rank's one Listener, and gives it the notices that have come: an engine polls from its start.
func (in Held) Listen(l Listener) {
	a := &in.e.absences
	a.listener = l
	for _, n := range a.early {
		l.Noticed(n.from, n.Notice)
	}
	a.early = nil
}

// Notify sends a notice to another rank of the job, unless this one refuses operations.
func (in Held) Notify(rank int, n packet.Notice) {
	if e := in.e; e.refusal == nil && rank != e.place.Rank {
		e.sendControl(e.peer(int32(rank)), packet.KindNotice, layout.BytesOf(&n))
	}
}

func (e *Engine) onNotice(from int, n packet.Notice) (valid bool) {
	if a := &e.absences; a.listener != nil {
		a.listener.Noticed(from, n)
	} else {
		a.early = append(a.early, notice{from, n})
	}
	return true
}

// Departed returns an error if a rank of the job has failed, or is in Finalize and
// all that it sent has arrived. The first call asks it to say so.
func (in Held) Departed(rank int) error {
	switch p := in.e.ask(int32(rank)); {
	case p.failed:
		return p.failure()
	case p.departed:
		return p.departure()
	}
	return nil
}

func (p *peer) failure() error {
	return errs.New(errs.Aborted, "rank %d of the job has failed", p.rank)
}

func (p *peer) departure() error {
	return errs.New(errs.Closed, "rank %d of the job is in Finalize, and will send and receive nothing more", p.rank)
}

func (e *Engine) ask(rank int32) *peer {
	p := e.peer(rank)
	if !p.asked && p.link != nil && e.refusal == nil {
		p.asked = true
		e.sendControl(p, packet.KindAsk, nil)
	}
	return p
}

// Depart tells the ranks that ask that this one will start no more operations,
// apart from those of its services.
func (e *Engine) Depart() {
	e.loop.Lock()
	defer e.leaveFlushed()
	e.depart()
}

func (e *Engine) depart() {
	if e.absences.departed || e.failure != nil {
		return
	}
	e.absences.departed = true
	for _, p := range e.peers {
		if p != nil && p.asks {
			e.onAsk(p.rank)
		}
	}
	for _, m := range slices.Concat(e.unexpected.All(), e.unexpected.AllClaimed()) {
		e.turnAway(m)
	}
}

func (e *Engine) onAsk(from int) (valid bool) {
	p := e.peer(int32(from))
	p.asks, p.owed = true, e.absences.departed && !p.failed
	if p.owed {
		e.markBusy(p)
	}
	return true
}

// answerAsk says that this rank has departed, once its last message to p has left.
func (e *Engine) answerAsk(p *peer) (moved bool) {
	if !p.owed || !p.backlog.Empty() {
		return false
	}
	p.owed, p.told = false, true
	for _, n := range e.absences.parting {
		e.sendControl(p, packet.KindNotice, layout.BytesOf(&n))
	}
	e.sendControl(p, packet.KindDeparted, nil)
	for _, m := range slices.Concat(e.unexpected.All(), e.unexpected.AllClaimed()) {
		if m.Value.From() == p.rank {
			e.turnAway(m)
		}
	}
	return true
}

// turnAway keeps a message's sender from waiting for this rank, which has departed.
func (e *Engine) turnAway(m *unexpected.Message) {
	var env packet.Envelope
	unexpected.Open(m, &env)
	if p := e.peer(env.From); e.dropGift(&env) {
		e.unexpected.Revoke(m)
	} else if p.told && m.Value.AwaitsAnswer() {
		e.sendAbout(p, packet.KindRefused, env.Sender)
	}
}

func (e *Engine) onDeparted(from int) (valid bool) {
	e.peer(int32(from)).departed = true
	e.reviewAll()
	return true
}

func (e *Engine) onRefused(from int, id packet.ID) (valid bool) {
	r := e.named(from, uint64(id))
	if r != nil && r.stage == stageAnnounced {
		r.refused = true
		e.absences.news++
		for _, w := range r.waiters {
			e.loop.Signal(w)
		}
		e.review(r)
	}
	return r != nil
}

// hopeless returns why only an absent rank could end a send, a receive or a probe,
// or nil. It asks that rank, so that the answer may change.
func (e *Engine) hopeless(r *request) error {
	c, receives := r.channel, r.stage == stagePosted || r.stage == stageProbing
	if c.context == closingContext || !receives && r.stage != stageAnnounced && r.stage != stageBacklog {
		return nil
	}
	lost := Held{e}.MemberFailure(c)
	switch {
	case r.op.Rank == p2p.AnySource && r.op.Mode&p2p.Standing != 0:
		return nil // it serves the survivors
	case r.op.Rank == p2p.AnySource:
		return lost
	case c.serves && lost == nil: // after a failure, a rank in Finalize no longer serves
		return nil
	}
	switch p := e.ask(c.members[r.op.Rank]); {
	case p.failed:
		return p.failure()
	case !p.departed || !receives && !r.refused:
		return nil
	case r.cancelling:
		return context.Canceled
	case c.serves:
		return lost
	default:
		return e.withNearMiss(r, p.departure())
	}
}

// withNearMiss adds a hint to the error of a receive whose rank has sent another tag.
func (e *Engine) withNearMiss(r *request, cause error) error {
	key := r.channel.key(&r.op)
	key.Tag = p2p.AnyTag
	if m := e.unexpected.Find(key); m != nil && r.op.FromProgram() && r.op.Mode&p2p.Receive != 0 {
		return fmt.Errorf("%w; it did send tag %d", cause, m.Key.Tag)
	}
	return cause
}

// review ends a hopeless request. A departure does not end one of the program's until a
// goroutine waits for it alone: a master may keep a receive posted for each worker that has finished.
func (e *Engine) review(r *request) {
	if !r.needed && r.op.Mode&p2p.Inner == 0 && !r.namesFailed() {
		return
	}
	if cause := e.hopeless(r); cause != nil {
		e.interrupt(r, cause)
	}
}

// namesFailed reports whether r's rank has failed, or for a wildcard whether any may have.
func (r *request) namesFailed() bool {
	c, e := r.channel, r.channel.engine
	return e.absences.failed != nil && (r.op.Rank == p2p.AnySource || e.peer(c.members[r.op.Rank]).failed)
}

// reviewAll follows the news that a rank is absent.
func (e *Engine) reviewAll() {
	e.absences.news++
	for _, h := range e.handles() {
		if h.Pending() { // the end of one may end another
			e.review(h.request())
		}
	}
	if e.absences.listener != nil {
		e.absences.listener.Departure()
	}
	e.loop.SignalAll()
}

func (e *Engine) handles() (all []Request) {
	for _, r := range e.incomplete() {
		all = append(all, r.handle())
	}
	return all
}
