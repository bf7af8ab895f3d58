package ch3

import (
	"cmp"
	"maps"
	"runtime"
	"slices"

	"github.com/nempi/nempi/internal/errs"
)

var errFinalized = errs.New(errs.Closed, "Finalize has been called")

// An Unmatched is a message that was sent to this rank and never received.
type Unmatched struct {
	Source, Tag, Bytes int
}

// conditionFunc makes a function a progress.Condition.
type conditionFunc func() bool

func (f conditionFunc) Holds() bool { return f() }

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
	unmatched, err := e.settle(&closing)
	if err == nil {
		err = closing.meet()
	}
	if err != nil {
		return unmatched, err
	}
	e.loop.Lock()
	defer e.loop.Unlock()
	e.drain()
	err = e.until(conditionFunc(func() bool { return len(e.busy) == 0 }), &closing)
	if err == nil && e.network != nil {
		e.network.Part()
		err = e.until(conditionFunc(e.network.Parted), &closing)
	}
	e.fail(errFinalized)
	return unmatched, err
}

// meet returns once every member has called it.
func (c *Channel) meet() error {
	for distance, size := 1, c.Size(); distance < size; distance *= 2 {
		sent := c.Start(&Op{Rank: (c.Rank() + distance) % size})
		_, err := c.Do(&Op{Rank: (c.Rank() - distance + size) % size, Mode: Receive})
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
	if e.checking() {
		e.checkWaitedFor()
	}
	e.refusal, e.detour = errFinalized, true
	e.refuses.Store(true)
	e.loop.SignalAll()
	err := e.until(conditionFunc(func() bool {
		return !slices.ContainsFunc(e.busy, func(p *peer) bool { return !p.backlog.empty() })
	}), closing)
	if err != nil || e.network == nil {
		return err
	}
	e.network.Sync()
	return e.until(conditionFunc(e.network.Synced), closing)
}

// settle drops what has not matched, and waits until all that has is received.
func (e *Engine) settle(closing *Channel) ([]Unmatched, error) {
	e.loop.Lock()
	defer e.loop.Unlock()
	e.drain()
	unmatched := e.dropUnmatched(errFinalized)
	return unmatched, e.until(conditionFunc(func() bool { return e.inbound == 0 && len(e.busy) == 0 }), closing)
}

func (e *Engine) drain() {
	for e.loop.Poll() {
	}
}

// dropUnmatched ends the posted receives, and drops the program's unexpected messages.
func (e *Engine) dropUnmatched(cause error) (unmatched []Unmatched) {
	for _, r := range e.posted.index.all() {
		e.posted.remove(r)
		e.abandon(r, cause)
	}
	for _, m := range slices.AppendSeq(e.unexpected.all(), maps.Keys(e.claimed)) {
		if m.context == closingContext && e.failure == nil {
			continue // a faster rank is in the second barrier already
		}
		unmatched = append(unmatched, Unmatched{int(m.source), int(m.tag), m.size})
		if m.listed() {
			e.unexpected.remove(m)
		}
		if m.own != nil {
			m.own.message = nil
			e.abandon(m.own, cause)
		}
		e.discard(m)
	}
	clear(e.claimed)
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
	e.failure, e.refusal, e.detour = cause, cause, true
	e.refuses.Store(true)
	e.mover.Withdraw()
	e.dropUnmatched(cause)
	for _, p := range e.peers {
		if p == nil {
			continue
		}
		for r := p.backlog.first(); r != nil; r = p.backlog.first() {
			p.backlog.remove(&r.node)
			e.abandon(r, cause)
		}
		p.control, p.outbound, p.matched = nil, list[request]{}, list[request]{}
	}
	for _, r := range e.transfers.byID {
		if r != nil {
			if r.stage == stagePulling {
				r.awaitLastPush()
			}
			e.transfers.remove(r)
			e.abandon(r, cause)
		}
	}
	e.busy, e.pulling, e.pushing, e.inbound = nil, list[request]{}, list[request]{}, 0
	e.releaseAll()
	e.loop.SignalAll()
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
