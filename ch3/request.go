package ch3

import (
	"time"

	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/progress"
)

// spareRequests bounds the pool, at about 24 MiB.
const spareRequests = 1 << 16

// A stage says where a request waits, and so which list holds its node.
type stage uint8

const (
	stageNone     stage = iota
	stagePosted         // a receive, in Engine.posted
	stageMatched        // a receive, in peer.matched
	stageFilling        // a receive that has answered CTS; in no list
	stagePulling        // a receive, in Engine.pulling
	stageBacklog        // a send, in peer.backlog
	stageOffered        // a send that waits for CTS or Done; in no list
	stageOutbound       // a send, in peer.outbound
	stagePushing        // a send, in Engine.pushing
	stageOwn            // a send to this rank, held by a message
	stageTask           // a function that runs in a goroutine
)

// A request is the state of one operation. It is reused once spent.
type request struct {
	engine     *Engine // never changes, so it may be read without the lock
	generation uint64  // rises when the request is spent
	done       bool
	watched    bool // it has had a waiter, a channel or an audit, or been detached, so completing it is more than a flag
	detached   bool // nobody holds a handle
	stage      stage
	status     Status
	err        error
	channel    *Channel // nil unless op is in use
	audit      *audit   // nil unless it is being checked or traced

	waiters []*progress.Waiter
	closes  chan struct{} // made by Done

	node     node[request]
	op       Op
	key      key
	sequence uint64

	peer    *peer
	message *message // in stageOwn
	transfer
}

// A transfer is the state of a rendezvous, on either side.
type transfer struct {
	id, remoteID uint32
	way          way
	chosen       lmt.Way // by the receiver, within a host
	timed        bool    // the receiver will tell the Chooser how long it took
	holdsBuffer  bool    // the sender owns a copy buffer
	ahead        bool    // the sender has given it a head start
	size, at     int
	address      uint64 // of the sender's bytes, if they have no gaps
	began        time.Duration
	direct       lmt.Direct
}

// A Request is a handle on an operation. It is safe to copy, and goes stale
// when the operation is spent. The zero Request is spent.
type Request struct {
	r          *request
	generation uint64
}

func (r *request) handle() Request { return Request{r, r.generation} }

// live reports whether the handle is not spent. The caller holds the lock.
func (h Request) live() bool { return h.r.generation == h.generation }

// Failed returns a request that is complete, with the given error.
func Failed(err error) Request {
	r := new(Engine).takeRequest()
	r.done, r.status, r.err = true, NoStatus(), err
	return r.handle()
}

func (e *Engine) takeRequest() *request {
	last := len(e.spare) - 1
	if last < 0 {
		r := &request{engine: e}
		r.node.owner = r
		return r
	}
	r := e.spare[last]
	e.spare = e.spare[:last]
	return r
}

// newRequest returns a request that must be completed.
func (e *Engine) newRequest() *request {
	e.pending++
	r := e.takeRequest()
	r.status = NoStatus()
	return r
}

// complete ends a request that is in no list, and tells everyone who waits.
func (e *Engine) complete(r *request) {
	e.pending--
	r.done, r.stage = true, stageNone
	if r.watched {
		e.notify(r)
	}
}

func (r *request) watch(w *progress.Waiter) { r.waiters, r.watched = append(r.waiters, w), true }

func (e *Engine) notify(r *request) {
	r.watched = false
	if r.audit != nil {
		e.completeAudit(r)
	}
	for _, w := range r.waiters {
		e.loop.Signal(w)
	}
	r.waiters = r.waiters[:0]
	if r.closes != nil {
		close(r.closes)
		r.closes = nil
	}
	if r.detached {
		r.detached = false
		_, _ = e.spend(r)
	}
}

// abandon completes a request that is in no list with an error.
func (e *Engine) abandon(r *request, cause error) {
	r.status, r.err = NoStatus(), r.op.Explain(r.channel.Rank(), cause)
	e.complete(r)
}

// spend reports a complete request, and recycles it.
func (e *Engine) spend(r *request) (Status, error) {
	err := r.err
	r.err = nil
	e.recycle(r)
	return r.status, err
}

// recycle spends a complete request that has no error.
func (e *Engine) recycle(r *request) {
	if r.audit != nil {
		e.release(r)
	}
	r.generation++
	r.done = false
	if r.channel != nil {
		// Let go of the caller's memory.
		r.channel, r.op.Grower = nil, nil
		r.op.Buf.SetDense(nil, nil)
	}
	if len(e.spare) < spareRequests {
		e.spare = append(e.spare, r)
	}
}

// transfers gives each request in a rendezvous a number by which the other side
// can name it.
type transfers struct {
	byID []*request
	free []uint32
}

func (t *transfers) add(r *request) {
	if last := len(t.free) - 1; last >= 0 {
		r.id, t.free = t.free[last], t.free[:last]
		t.byID[r.id] = r
		return
	}
	r.id = uint32(len(t.byID))
	t.byID = append(t.byID, r)
}

// get returns nil for a number that is not in use.
func (t *transfers) get(id uint64) *request {
	if id >= uint64(len(t.byID)) {
		return nil
	}
	return t.byID[id]
}

func (t *transfers) remove(r *request) {
	t.byID[r.id] = nil
	t.free = append(t.free, r.id)
	r.transfer = transfer{}
}
