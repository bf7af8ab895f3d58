package ch3

import (
	"context"
	"slices"

	"github.com/nempi/nempi/ch3/match"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/ch3/unexpected"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/list"
	"github.com/nempi/nempi/progress"
)

var errFinalized = errs.New(errs.Closed, "Finalize has been called")

// Close ends the engine together with every other rank's. It finishes each
// transfer that has matched, and returns the messages that never did. everyone
// lists the job's ranks in order.
//
// Only a failure of the engine can end one of its waits early, and then ends all the rest at once.
func (e *Engine) Close(everyone []int32) (unmatched []packet.Envelope, err error) {
	e.loop.Lock()
	defer e.loop.Unlock()
	if e.refusal != nil {
		return nil, e.refusal
	}
	if e.observer != nil {
		e.observer.Finalizing()
	}
	e.depart()
	if e.absences.failed != nil {
		return nil, e.giveUp()
	}
	e.refuse(errFinalized)
	c := e.Channel(closingContext, e.place.Rank, everyone)
	until := func(holds progress.ConditionFunc) { _ = c.await(context.Background(), "", holds) }

	// Every envelope must have arrived before the first barrier passes it.
	until(func() bool {
		return !e.shm.Unfinished() && !slices.ContainsFunc(e.busy, func(p *peer) bool { return !p.backlog.Empty() })
	})
	if e.network != nil && e.failure == nil {
		e.network.Sync()
		until(e.network.Synced)
	}
	c.barrier()

	// All that will ever match now has. After the second barrier, it has been received.
	unmatched = e.dropUnmatched(errFinalized)
	until(func() bool { return e.inbound == 0 && len(e.busy) == 0 })
	c.barrier()

	until(func() bool { return len(e.busy) == 0 && !e.shm.Unfinished() })
	e.absences.parted = true
	if e.network != nil && e.failure == nil {
		e.network.Part()
		until(e.network.Parted)
	}
	err = e.failure
	e.fail(errFinalized)
	e.drainIfFailed()
	return unmatched, err
}

// barrier returns once every member has called it, and all that has arrived is delivered.
func (c *Channel) barrier() {
	for distance, size := 1, c.Size(); distance < size; distance *= 2 {
		sent := c.startSend(&p2p.Op{Rank: (c.Rank() + distance) % size}, Blocking).handle()
		_, _ = c.engine.finish(c.startReceive(&p2p.Op{Rank: (c.Rank() - distance + size) % size, Mode: p2p.Receive}, Blocking).handle())
		_, _ = c.engine.finish(sent)
	}
	for c.engine.loop.Poll() {
	}
}

// refuse makes new operations fail, and with them the waits for probes and conditions.
func (e *Engine) refuse(cause error) {
	e.refusal = cause
	e.refuses.Store(true)
	e.impaired.Store(true)
	e.abandonAll(&e.probes, cause)
	e.loop.SignalAll()
}

func (e *Engine) abandonAll(receives *match.Receives[*request], cause error) {
	for _, entry := range receives.All() {
		receives.Remove(entry)
		e.abandon(entry.Value, cause)
	}
}

// dropUnmatched ends the posted receives, and drops the program's unexpected messages.
func (e *Engine) dropUnmatched(cause error) (unmatched []packet.Envelope) {
	e.abandonAll(&e.posted, cause)
	for _, m := range slices.Concat(e.unexpected.All(), e.unexpected.AllClaimed()) {
		var env packet.Envelope
		unexpected.Open(m, &env)
		if env.Key.Context == closingContext {
			continue // a faster rank is in the second barrier already
		}
		unmatched = append(unmatched, env)
		e.unexpected.Discard(m)
		e.dropGift(&env)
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
	e.drainIfFailed()
}

// fail leaves the peers' lists as they are, since nothing looks at them again.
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
	for _, r := range e.incomplete() {
		switch r.stage {
		case stagePulling:
			r.direct.Cancel()
		case stageOpening:
			e.closeGift(r)
		default:
		}
		e.abandon(r, cause)
	}
	e.transfers, e.busy, e.pulling, e.pushing, e.inbound = packet.IDs[request]{}, nil, list.List[request]{}, list.List[request]{}, 0
	e.bindings.dropAll()
	e.heap.Close()
}

// incomplete returns the sends, receives and probes that are not complete, the posted receives first and in order.
func (e *Engine) incomplete() (all []*request) {
	for _, entry := range slices.Concat(e.posted.All(), e.probes.All()) {
		all = append(all, entry.Value)
	}
	all = append(all, e.transfers.All()...)
	all = slices.AppendSeq(all, e.opening.All())
	for _, p := range e.busy {
		all = slices.AppendSeq(all, p.backlog.All())
	}
	return slices.DeleteFunc(all, func(r *request) bool { return r == nil || r.stage == stageRevoked })
}

// Stop ends the engine's goroutines, after Close or Fail.
func (e *Engine) Stop() {
	e.loop.Stop()
	if e.network != nil {
		e.network.Stop()
	}
}
