package ch3

import (
	"slices"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/progress"
)

// listed reports whether m can still be matched: no probe has claimed it.
func (m *message) listed() bool { return m.exact.next != nil }

// A Claim is a message that a probe has taken out of matching. It is safe to
// copy, and good for one receive.
type Claim struct {
	channel  *Channel
	m        *message // nil for ProcNull
	sequence uint64
	status   Status
}

// Status describes the claimed message, with the sender's count.
func (c *Claim) Status() Status { return c.status }

// Channel returns the channel that the message came by, or nil for the zero Claim.
func (c *Claim) Channel() *Channel { return c.channel }

// A ProbeMode changes what Probe does.
type ProbeMode uint8

const (
	// Block waits for a message.
	Block ProbeMode = 1 << iota
	// Take keeps every other receive and probe from the message.
	Take
)

// Probe looks for a message that the receive op would match. Without Take, only
// the Claim's status may be used.
func (c *Channel) Probe(op *Op, mode ProbeMode) (claim Claim, found bool, err error) {
	e := c.engine
	e.loop.Lock()
	m, err := c.search(op, mode&Block != 0)
	claim = Claim{channel: c, m: m, status: NoStatus()}
	switch {
	case err != nil:
		err = op.Explain(c.Rank(), err)
	case op.Rank == ProcNull:
		claim.status.Source, found = ProcNull, true
	case m != nil:
		claim.sequence, found = m.sequence, true
		claim.status = Status{Source: int(m.source), Tag: int(m.tag), Count: m.count, Bytes: m.size}
		if mode&Take != 0 {
			e.unexpected.remove(m)
			e.claimed[m] = struct{}{}
		}
	}
	e.leave()
	if !found {
		claim.channel = nil
		e.loop.Breathe()
	}
	return claim, found, err
}

func (c *Channel) search(op *Op, block bool) (*message, error) {
	e := c.engine
	var w *progress.Waiter
	defer func() {
		if w != nil {
			e.dismissProber(w)
		}
	}()
	for polled := false; ; polled = true {
		if err := c.refusal(); err != nil || op.Rank == ProcNull {
			return nil, err
		}
		if m := e.unexpected.find(c.key(op)); m != nil || polled && !block {
			return m, nil
		}
		if !block {
			e.loop.Poll()
			continue
		}
		if w == nil {
			w = c.newProber(op)
		}
		e.block(w, op.Call, c)
	}
}

// A prober is a waiter that is signalled whenever a message joins the unexpected.
type prober struct {
	waiter    *progress.Waiter
	channel   *Channel
	call      string
	rank, tag int
}

func (c *Channel) newProber(op *Op) *progress.Waiter {
	e := c.engine
	w := e.loop.NewWaiter()
	e.probers = append(e.probers, prober{w, c, op.Call, op.Rank, op.Tag})
	return w
}

func (e *Engine) proberOf(w *progress.Waiter) int {
	return slices.IndexFunc(e.probers, func(p prober) bool { return p.waiter == w })
}

func (e *Engine) dismissProber(w *progress.Waiter) {
	i := e.proberOf(w)
	e.probers = slices.Delete(e.probers, i, i+1)
	e.loop.Recycle(w)
}

// Receive receives the claimed message into op's buffer. It works even if the
// channel has been closed since.
func (c *Claim) Receive(op *Op) (Status, error) {
	e := c.channel.engine
	e.loop.Lock()
	defer e.leave()
	r := e.newRequest()
	r.op, r.channel = *op, c.channel
	r.op.Rank, r.op.Tag = c.status.Source, c.status.Tag
	switch {
	case e.refusal != nil:
		e.abandon(r, e.refusal)
	case c.m == nil:
		r.status.Source = ProcNull
		e.complete(r)
	case c.m.sequence != c.sequence:
		e.abandon(r, errs.New(errs.Arg, "the message has been received already"))
	default:
		if e.auditing(blocking) {
			e.beginAudit(r, blocking)
		}
		delete(e.claimed, c.m)
		e.receiveKept(r, c.m)
	}
	return e.wait(r.handle())
}
