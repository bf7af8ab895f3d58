package ch3

import (
	"cmp"
	"context"
	"runtime"
	"slices"

	"github.com/nempi/nempi/ch3/match"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/ch3/unexpected"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/list"
)

var errFinalized = errs.New(errs.Closed, "Finalize has been called")

// An Unmatched is a message that was sent to this rank and never received.
type Unmatched struct {
	Source, Tag, Bytes int
}

// conditionFunc makes a function a progress.Condition.
type conditionFunc func() bool

func (f conditionFunc) Holds() bool { return f() }

// until is await for a state of the engine's own.
func (c *Channel) until(holds conditionFunc) error { return c.await(context.Background(), holds, nil) }

// Close ends the engine together with every other rank's. It finishes each
// transfer that has matched, and returns the messages that never did. everyone
// lists the job's ranks in order.
func (e *Engine) Close(everyone []int32) ([]Unmatched, error) {
	closing := e.Channel(closingContext, e.place.Rank, everyone)
	// After the first barrier every envelope has arrived, and so all that will
	// ever match has. After the second, all of that has been received.
	if err := e.seal(&closing); err != nil {
		return nil, err
	}
	if err := closing.meet(); err != nil {
		return nil, err
	}
	unmatched, err := e.finishMatched(&closing)
	if err == nil {
		err = closing.meet()
	}
	if err != nil {
		return unmatched, err
	}
	e.loop.Lock()
	defer e.loop.Unlock()
	e.drain()
	err = closing.until(func() bool { return len(e.busy) == 0 && !e.shm.Unfinished() })
	if err == nil && e.network != nil {
		e.network.Part()
		err = closing.until(e.network.Parted)
	}
	e.fail(errFinalized)
	return unmatched, err
}

// meet returns once every member has called it.
func (c *Channel) meet() error {
	for distance, size := 1, c.Size(); distance < size; distance *= 2 {
		sent := c.Isend(&Op{Rank: (c.Rank() + distance) % size})
		err := c.Recv(&Op{Rank: (c.Rank() - distance + size) % size, Mode: Receive}, new(Status))
		if _, sendErr := sent.Wait(); err != nil || sendErr != nil {
			return cmp.Or(err, sendErr)
		}
	}
	return nil
}

// seal refuses new operations, and waits until every started send's envelope has left.
// Those for other hosts must have arrived too, or the barrier could pass them.
func (e *Engine) seal(closing *Channel) error {
	e.loop.Lock()
	defer e.loop.Unlock()
	if e.refusal != nil {
		return e.refusal
	}
	if e.observer != nil {
		e.observer.Finalizing()
	}
	e.refuse(errFinalized)
	err := closing.until(func() bool {
		return !e.shm.Unfinished() && !slices.ContainsFunc(e.busy, func(p *peer) bool { return !p.backlog.Empty() })
	})
	if err != nil || e.network == nil {
		return err
	}
	e.network.Sync()
	return closing.until(e.network.Synced)
}

// refuse makes new operations fail, and with them the waits for probes and conditions.
func (e *Engine) refuse(cause error) {
	e.refusal = cause
	e.refuses.Store(true)
	e.abandonAll(&e.probes, cause)
	e.loop.SignalAll()
}

func (e *Engine) abandonAll(receives *match.Receives[*request], cause error) {
	for _, entry := range receives.All() {
		receives.Remove(entry)
		e.abandon(entry.Value, cause)
	}
}

// finishMatched drops what has not matched, and waits until all that has is received.
func (e *Engine) finishMatched(closing *Channel) ([]Unmatched, error) {
	e.loop.Lock()
	defer e.loop.Unlock()
	e.drain()
	unmatched := e.dropUnmatched(errFinalized)
	return unmatched, closing.until(func() bool { return e.inbound == 0 && len(e.busy) == 0 })
}

func (e *Engine) drain() {
	for e.loop.Poll() {
	}
}

// dropUnmatched ends the posted receives, and drops the program's unexpected messages.
func (e *Engine) dropUnmatched(cause error) (unmatched []Unmatched) {
	e.abandonAll(&e.posted, cause)
	for _, m := range slices.Concat(e.unexpected.All(), e.unexpected.AllClaimed()) {
		if m.Key.Context == closingContext && e.failure == nil {
			continue // a faster rank is in the second barrier already
		}
		var env packet.Envelope
		unexpected.Open(m, &env)
		unmatched = append(unmatched, Unmatched{int(env.Key.Source), int(env.Key.Tag), env.Size})
		e.unexpected.Discard(m)
		if s := e.takeHeld(&env); s != nil {
			e.abandon(s, cause)
		}
	}
	return unmatched
}

// Fail ends every operation with cause, now and from now on.
func (e *Engine) Fail(cause error) {
	e.loop.Lock()
	defer e.loop.Unlock()
	e.fail(cause)
}

func (e *Engine) fail(cause error) {
	if e.failure != nil {
		return
	}
	e.failure = cause
	if e.observer != nil {
		e.observer.Failing()
	}
	e.refuse(cause)
	e.mover.Withdraw()
	e.dropUnmatched(cause)
	for _, p := range e.peers {
		if p == nil {
			continue
		}
		for r := range p.backlog.All() {
			p.backlog.Remove(&r.node)
			e.abandon(r, cause)
		}
		p.control, p.packing, p.matched = nil, list.List[request]{}, list.List[request]{}
	}
	for _, r := range e.transfers.byID {
		if r != nil {
			if r.stage == stagePulling {
				r.awaitLastPush()
			}
			e.abandon(e.transfers.remove(r), cause)
		}
	}
	e.busy, e.pulling, e.pushing, e.inbound = nil, list.List[request]{}, list.List[request]{}, 0
}

// awaitLastPush returns once the sender can no longer write to r's buffer.
func (r *request) awaitLastPush() {
	r.direct.Abandon()
	for ended, _ := r.direct.End(); !ended && r.direct.SenderLives(); ended, _ = r.direct.End() {
		runtime.Gosched()
	}
}

// Stop ends the engine's goroutines, after Close or Fail.
func (e *Engine) Stop() {
	e.loop.Stop()
	if e.network != nil {
		e.network.Stop()
	}
}
