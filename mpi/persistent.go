package mpi

import (
	"sync"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/errs"
)

// A Persistent is a send or a receive that can be started again and again (a
// persistent MPI_Request). It needs no freeing.
type Persistent struct {
	comm *Comm
	op   operation

	mu   sync.Mutex
	last ch3.Request
}

// SendInit prepares an [Isend] of whatever src holds at each start (MPI_Send_init).
func SendInit[T any](c *Comm, src []T, to, tag int) (*Persistent, error) {
	return c.persist(sending("SendInit", whole(src), to, tag))
}

// RecvInit prepares an [Irecv] (MPI_Recv_init).
func RecvInit[T any](c *Comm, dst []T, from, tag int) (*Persistent, error) {
	return c.persist(receiving("RecvInit", whole(dst), from, tag))
}

func (c *Comm) persist(op operation) (*Persistent, error) {
	if err := c.check(&op); err != nil {
		return nil, err
	}
	if err := c.channel().Err(); err != nil {
		return nil, op.Explain(c.Rank(), err)
	}
	op.Call = "Start"
	return &Persistent{comm: c, op: op}, nil
}

// Start begins the operation (MPI_Start). While the request of the last Start
// is not spent, the new one fails with [ErrArg].
func (p *Persistent) Start() Request {
	if p == nil || p.comm == nil {
		return Request(ch3.Failed(errs.New(ErrArg, "mpi: Start: the Persistent did not come from SendInit or RecvInit")))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.last.Spent() {
		return Request(ch3.Failed(p.op.Explain(p.comm.Rank(), errs.New(ErrArg, "the last Start's request is not spent; wait for it first"))))
	}
	p.last = p.comm.channel().Start(&p.op.Op)
	return Request(p.last)
}
