package mpi

import (
	"sync"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
)

// A Persistent is a send or a receive that can be started again and again (a
// persistent MPI_Request). It needs no freeing.
type Persistent struct {
	comm *Comm
	op   ch3.Op

	mu   sync.Mutex
	last ch3.Request
}

// SendInit prepares an [Isend] of whatever src holds at each start (MPI_Send_init).
func SendInit[T any](c *Comm, src []T, to, tag int) (*Persistent, error) {
	op := ch3.Op{Call: "SendInit", Rank: to, Tag: tag}
	return c.persist(&op, c.prepare(&op, layout.Bytes(src), layout.Elem[T]()))
}

// RecvInit prepares an [Irecv] (MPI_Recv_init).
func RecvInit[T any](c *Comm, dst []T, from, tag int) (*Persistent, error) {
	op := ch3.Op{Call: "RecvInit", Rank: from, Tag: tag, Mode: ch3.Receive}
	return c.persist(&op, c.prepare(&op, layout.Bytes(dst), layout.Elem[T]()))
}

func (c *Comm) persist(op *ch3.Op, err error) (*Persistent, error) {
	if err != nil {
		return nil, err
	}
	if err := c.channel().Err(); err != nil {
		return nil, op.Explain(c.Rank(), err)
	}
	op.Call = "Start"
	return &Persistent{comm: c, op: *op}, nil
}

// Start begins the operation (MPI_Start). While the request of the last Start
// is not spent, the new one fails with [ErrArg].
func (p *Persistent) Start() Request {
	if p == nil || p.comm == nil {
		return failed(errs.New(ErrArg, "mpi: Start: the Persistent did not come from SendInit or RecvInit"))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.last.Spent() {
		return Request(ch3.Failed(p.op.Explain(p.comm.Rank(), errs.New(ErrArg, "the last Start's request is not spent; wait for it first"))))
	}
	if p.op.Mode&ch3.Receive != 0 {
		p.last = p.comm.channel().Irecv(&p.op)
	} else {
		p.last = p.comm.channel().Isend(&p.op)
	}
	return Request(p.last)
}
