package mpi

import (
	"fmt"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/mpi/internal/core"
)

// Special ranks, tags and results. None is -1, so that rank-1 at the edge of a
// grid is an error and not a wildcard.
const (
	// AnySource receives from any rank (MPI_ANY_SOURCE).
	AnySource = -2
	// ProcNull is a rank with which every send and receive succeeds at once,
	// and moves nothing (MPI_PROC_NULL).
	ProcNull = -3
	// AnyTag receives a message with any tag (MPI_ANY_TAG).
	AnyTag = -4
	// Undefined stands for no colour, index or count (MPI_UNDEFINED).
	Undefined = -5
	// MaxTag is the highest tag (MPI_TAG_UB). The lowest is 0.
	MaxTag = 1<<31 - 1
)

// A Comm is a communicator (MPI_Comm): a numbered group of ranks whose messages
// match only each other's.
type Comm core.Comm

func (c *Comm) core() *core.Comm { return (*core.Comm)(c) }

func (c *Comm) channel() *ch3.Channel { return c.core().PointToPoint() }

func (c *Comm) exists() bool { return c.core().Exists() }

// Rank returns the caller's number, from 0 (MPI_Comm_rank). For a nil
// communicator it is Undefined.
func (c *Comm) Rank() int {
	if !c.exists() {
		return Undefined
	}
	return c.channel().Rank()
}

// Size returns the number of ranks (MPI_Comm_size). For a nil communicator it is 0.
func (c *Comm) Size() int {
	if !c.exists() {
		return 0
	}
	return c.channel().Size()
}

// WorldRank returns the number that one of c's ranks has in the world
// (MPI_Group_translate_ranks). It is Undefined for a rank that c does not have.
func (c *Comm) WorldRank(rank int) int {
	if rank < 0 || rank >= c.Size() {
		return Undefined
	}
	return int(c.channel().Members()[rank])
}

// Abort ends the whole job with that exit status, or with 1 if it is not in 1
// to 255 (MPI_Abort). It does not return.
func (c *Comm) Abort(code int) {
	c.core().World().Abort(code, fmt.Sprintf("called Abort(%d)", code))
}

// Stats are one rank's counters, over all its communicators. They include the
// messages of collectives. MPI has the like in its MPI_T interface.
type Stats struct {
	Sent, Received, BytesSent, BytesReceived int64

	// The messages sent, by the way they went. Eager ones left without asking
	// the receiver, or were for the rank itself. Pipelined ones went in pieces,
	// and Direct ones by one copy between the two processes.
	Eager, Pipelined, Direct int64

	// Shared ones went by one copy to or from a slice from [Alloc], and Given ones
	// were handed to a rank of this host by [Give].
	Shared, Given int64
}

// Stats returns this rank's counters so far (MPI_T_pvar_read is the nearest).
func (c *Comm) Stats() Stats {
	if !c.exists() {
		return Stats{}
	}
	var sent diag.Traffic
	var received diag.Flow
	c.channel().Engine().Locked(func(in ch3.Held) {
		in.Sent(&sent)
		received = in.Received()
	})
	return Stats{
		Sent: sent.Total().Messages, BytesSent: sent.Total().Bytes, Received: received.Messages, BytesReceived: received.Bytes,
		Eager: sent.Eager.Messages, Pipelined: sent.Pipelined.Messages, Direct: sent.Direct.Messages,
		Shared: sent.Shared.Messages, Given: sent.Given.Messages,
	}
}
