package mpi

import (
	"errors"
	"fmt"
	"sync"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/halo"
)

// A Persistent is a send, a receive or a [Comm.Halo] exchange that can be started again
// and again (a persistent MPI_Request). Freeing it is optional. If its communicator came
// from [Comm.WithContext], that context does not end its starts.
type Persistent struct {
	comm *Comm

	mu    sync.Mutex
	op    p2p.Op     // of a send or a receive
	plan  *halo.Plan // of a Halo
	last  ch3.Request
	freed bool
}

// SendInit prepares an [Isend] of whatever src holds at each start (MPI_Send_init).
func SendInit[T any](c *Comm, src []T, to, tag int) (*Persistent, error) {
	op := p2p.Op{Call: "SendInit", Rank: to, Tag: tag}
	return c.persist(&op, c.prepare(&op, layout.Bytes(src), layout.Elem[T]()))
}

// RecvInit prepares an [Irecv] (MPI_Recv_init).
func RecvInit[T any](c *Comm, dst []T, from, tag int) (*Persistent, error) {
	op := p2p.Op{Call: "RecvInit", Rank: from, Tag: tag, Mode: p2p.Receive}
	return c.persist(&op, c.prepare(&op, layout.Bytes(dst), layout.Elem[T]()))
}

func (c *Comm) persist(op *p2p.Op, err error) (*Persistent, error) {
	if err != nil {
		return nil, err
	}
	if err := c.localRefusal(); err != nil {
		return nil, op.Explain(c.Rank(), err)
	}
	op.Call, op.Ctx = "Start", nil
	return &Persistent{comm: (*Comm)(c.core().Unbound()), op: *op}, nil
}

// localRefusal returns why c refuses a call that waits for nobody, or nil. A context
// that has ended is no reason, but a nil one is.
func (c *Comm) localRefusal() error {
	if ctx := c.core().Context(); ctx != nil && errors.Is(ctx.Err(), ErrArg) {
		return ctx.Err()
	}
	return c.channel().Err()
}

var errNoPersistent = errs.New(ErrArg, "the Persistent did not come from SendInit, RecvInit or Halo")

// Start begins the operation (MPI_Start). Wait for its request before starting it again,
// or the new request fails with [ErrArg].
func (p *Persistent) Start() Request {
	if p == nil || p.comm == nil {
		return failed(fmt.Errorf("mpi: Start: %w", errNoPersistent))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case p.freed:
		return failed(p.explain(errPersistentFreed))
	case !p.last.Spent():
		return failed(p.explain(errs.New(ErrArg, "the last Start's request is not spent; wait for it first")))
	case p.plan != nil:
		p.last = p.plan.Start()
	case p.op.Mode&p2p.Receive != 0:
		p.last = p.comm.channel().Irecv(&p.op)
	default:
		p.last = p.comm.channel().Isend(&p.op)
	}
	return Request(p.last)
}

// explain puts Start, and what it was to start, around a cause.
func (p *Persistent) explain(cause error) error {
	if p.op.Call == "" {
		return p.comm.explain("Start", cause)
	}
	return p.op.Explain(p.comm.Rank(), cause)
}

var errPersistentFreed = errs.New(ErrClosed, "the Persistent has been freed")

// Free lets go of the operation's buffers and shared memory now, which the garbage
// collector would otherwise do later (MPI_Request_free). It waits for no other rank. An
// operation that has been started finishes, and must still be waited for. After Free,
// Start and Free give [ErrClosed].
func (p *Persistent) Free() error {
	if p == nil || p.comm == nil {
		return fmt.Errorf("mpi: Free: %w", errNoPersistent)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.freed {
		return p.comm.explain("Free", errPersistentFreed)
	}
	if p.plan != nil {
		p.plan.Free()
	}
	p.freed, p.plan = true, nil
	p.op.Buf.Drop()
	return nil
}
