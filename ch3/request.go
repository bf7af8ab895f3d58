package ch3

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/nempi/nempi/ch3/match"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/list"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/progress"
)

// A stage says what a request waits for, and so which list holds it. Any stage
// may go straight to done.
//
//	free → new ─┬→ backlog → announced ─┬→ packing                    a send
//	            ├──────────↗            └→ (pushing →) pushed → packing
//	            ├→ held                                               a send to this rank
//	            ├→ posted → matched ─┬→ unpacking                     a receive
//	            ├─────────↗          └→ pulling → unpacking
//	            ├→ (posted →) opening                                 a receive of a gift
//	            ├→ probing
//	            └→ generalized                         → done → free
type stage uint8

const (
	stageFree        stage = iota // in the pool
	stageNew                      // its call has not let go of the lock
	stageBacklog                  // for room for its envelope; in peer.backlog
	stageAnnounced                // for a CTS or a Done
	stagePacking                  // for room for its bytes; in peer.packing
	stagePushing                  // in Engine.pushing
	stagePushed                   // for a Done, or a CTS if the direct copy has failed
	stageHeld                     // for a receive; an unexpected message stands for it
	stagePosted                   // for a message; in Engine.posted
	stageMatched                  // for its turn to send a CTS; in peer.matched
	stageUnpacking                // for its bytes
	stagePulling                  // in Engine.pulling
	stageOpening                  // for its gift to be copied; in Engine.opening
	stageProbing                  // for an unexpected message; in Engine.probes
	stageGeneralized              // for its Owner to complete it
	stageDone                     // to be spent
	stageRevoked                  // for a Revoked; only the placeholder of a send that is done
	stages
)

// stagesBefore has a bit for each stage from which a request may enter another.
var stagesBefore = [stages]uint32{
	stageFree:        1 << stageDone,
	stageNew:         1 << stageFree,
	stageBacklog:     1 << stageNew,
	stageAnnounced:   1<<stageNew | 1<<stageBacklog,
	stagePacking:     1<<stageAnnounced | 1<<stagePushed,
	stagePushing:     1 << stageAnnounced,
	stagePushed:      1<<stageAnnounced | 1<<stagePushing,
	stageHeld:        1 << stageNew,
	stagePosted:      1 << stageNew,
	stageMatched:     1<<stageNew | 1<<stagePosted,
	stageUnpacking:   1<<stageMatched | 1<<stagePulling,
	stagePulling:     1 << stageMatched,
	stageOpening:     1<<stageNew | 1<<stagePosted,
	stageProbing:     1 << stageNew,
	stageGeneralized: 1 << stageNew,
	stageDone:        (1<<stageDone - 1) &^ (1 << stageFree),
}

// enter is the only way in which a request's stage changes.
func (r *request) enter(next stage) {
	if stagesBefore[next]>>(r.stage&31)&1 == 0 {
		panic("ch3: a request cannot enter that stage from its own")
	}
	r.stage = next
}

// A request is the state of one operation. It is reused once spent.
type request struct {
	slot     *slot
	stage    stage
	watched  bool // one of the next six fields is set, so complete must call notify
	detached bool // nobody holds a handle
	follower Follower
	waiters  []*progress.Waiter
	closes   chan struct{} // made by Done
	sink     Sink
	binding  *binding

	needed   bool  // a goroutine waits for it alone
	owner    Owner // in stageGeneralized
	expected bool  // in requests.expected

	channel *Channel
	op      p2p.Op
	status  p2p.Status
	err     error

	entry     match.Entry[*request]
	node      list.Node[request]
	peer      *peer
	claim     Claim // a probe's; in stageHeld, only the message
	inBinding list.Node[request]
	*transfer // apart, so that the requests of short messages lie close together
}

// A transfer is the state of a rendezvous, on either side.
type transfer struct {
	id, remoteID packet.ID
	way          lmt.Way
	refused      bool // the receiver is in Finalize, and it has not matched
	cancelling   bool // the receiver has been asked to drop it
	lmt.Inflow        // the sender has only At and Size
	headStart    bool // the sender has given it one
	holdsBuffer  bool // the sender owns a copy buffer
	fromArena    bool // the sender's buffer lies in an arena
	pairing      lmt.Pairing
	source       lmt.End       // as the sender has described it
	gift         []byte        // in stageOpening
	began        time.Duration // if not 0, the receiver will tell the chooser how long it took
	direct       lmt.DirectCopy
}

// Requests are made in blocks, whose slots form a dense table: WaitAny reads
// four in a cache line, and no request's own memory.
type block struct {
	engine    *Engine
	slots     [blockSize]slot
	requests  [blockSize]request
	transfers [blockSize]transfer
}

// A slot is the part of a request that may be read without the lock.
type slot struct {
	// state rises by one when the request is complete, and by one when it is
	// spent. It is written under the lock.
	state atomic.Uint32
	index uint32
	block *block
}

const (
	// blockSize is a few windows of requests, for one allocation of about 25 KiB.
	blockSize = 32
	// spareRequests bounds the pool, at about 50 MiB.
	spareRequests = 1 << 16
)

// requests are an engine's pool of them, and its counts.
type requests struct {
	spare     []*request
	pending   int                // those that are not complete, apart from generalized ones
	completed uint64             // ever
	expected  list.List[request] // generalized ones whose end the program has yet to ask for
	awaited   Request            // once this is complete the latest waiter can return, so Deliver ends the round
}

// A Request is a handle on an operation. It is safe to copy, and goes stale
// when the operation is spent. The zero Request is spent.
type Request struct {
	slot *slot
	done uint32 // the slot's state while the operation is complete, and not yet spent
}

func (r *request) handle() Request { return Request{r.slot, r.slot.state.Load() | 1} }

func (h Request) request() *request { return &h.slot.block.requests[h.slot.index%blockSize] }
func (h Request) engine() *Engine   { return h.slot.block.engine }
func (h Request) complete() bool    { return h.slot != nil && h.slot.state.Load() == h.done }

// Pending reports whether the operation has yet to complete. It needs no lock.
func (h Request) Pending() bool { return h.slot != nil && h.slot.state.Load() == h.done-1 }

// Spent reports whether the operation's outcome has been reported. It needs no lock.
func (h Request) Spent() bool { return h.slot == nil || h.slot.state.Load() > h.done }

// newRequest returns a request that must be completed.
func (e *Engine) newRequest() *request {
	pool := &e.requests
	if len(pool.spare) == 0 {
		e.addBlock()
	}
	r := pool.spare[len(pool.spare)-1]
	pool.spare = pool.spare[:len(pool.spare)-1]
	pool.pending++
	r.enter(stageNew)
	r.status = p2p.NoStatus()
	return r
}

func (e *Engine) addBlock() {
	b := &block{engine: e}
	for i := range b.requests {
		r, s := &b.requests[i], &b.slots[i]
		s.index, s.block = uint32(i), b
		r.slot, r.node.Owner, r.inBinding.Owner, r.entry.Value = s, r, r, r
		r.transfer = &b.transfers[i]
		e.requests.spare = append(e.requests.spare, r)
	}
}

// complete ends a request that is in no list, and tells everyone who waits.
func (e *Engine) complete(r *request) {
	r.enter(stageDone)
	e.requests.pending--
	e.requests.completed++
	hw.Release(&r.slot.state, r.slot.state.Load()+1)
	if r.watched {
		e.notify(r)
	}
}

func (e *Engine) notify(r *request) {
	r.watched, r.needed = false, false
	r.unbind()
	if r.follower != nil {
		r.follower.Completed(r.status)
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
		_ = e.spend(r)
	} else if r.sink != nil {
		e.tellSink(r)
	}
}

// abandon completes a request that is in no list with an error.
func (e *Engine) abandon(r *request, cause error) {
	r.status, r.err = p2p.NoStatus(), r.op.Explain(r.channel.Rank(), cause)
	e.complete(r)
}

// spend returns a complete request's error, and recycles it. Its status may
// still be read until the lock is released.
func (e *Engine) spend(r *request) error {
	err := r.err
	if err != nil || r.follower != nil || r.op.Grower != nil || r.expected {
		e.report(r)
		r.follower, r.op.Grower, r.err = nil, nil, nil
	}
	r.enter(stageFree)
	r.op.Buf.Drop()
	state := r.slot.state.Load() + 1
	hw.Release(&r.slot.state, state)
	// Were the state to wrap round, an old handle could come to life.
	if len(e.requests.spare) < spareRequests && state < math.MaxUint32-1 {
		e.requests.spare = append(e.requests.spare, r)
	}
	return err
}

// named returns the request that a rank has named, or nil if it has none with that rank.
func (e *Engine) named(from int, id uint64) *request {
	if r := e.transfers.Get(id); r != nil && r.peer.rank == from {
		return r
	}
	return nil
}

func (e *Engine) endTransfer(r *request) *request {
	e.transfers.Remove(r.id)
	*r.transfer = transfer{}
	return r
}

// unattached owns the requests that belong to no rank.
var unattached = Engine{failure: errFinalized}

// Failed returns a request that is complete, with the given error.
func Failed(err error) Request {
	e := &unattached
	e.loop.Lock()
	defer e.loop.Unlock()
	r := e.newRequest()
	r.err = err
	e.complete(r)
	return r.handle()
}
