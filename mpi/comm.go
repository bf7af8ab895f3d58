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
	// Undefined stands for no color, rank, index or count (MPI_UNDEFINED).
	Undefined = -5
	// MaxTag is the highest tag (MPI_TAG_UB). The lowest is 0.
	MaxTag = 1<<31 - 1
)

// A Comm is a communicator (MPI_Comm): a group of ranks, numbered from 0. A message sent
// on one communicator is never received on another.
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

// WorldRank translates a rank of c to its number in the world, the communicator of the
// whole job (MPI_Group_translate_ranks). It is [Undefined] for a rank that c does not
// have.
func (c *Comm) WorldRank(rank int) int {
	if rank < 0 || rank >= c.Size() {
		return Undefined
	}
	return int(c.channel().Members()[rank])
}

// Abort ends the whole job, and does not return (MPI_Abort). The exit status is code, or
// 1 if code is not in 1 to 255.
func (c *Comm) Abort(code int) {
	c.core().World().Abort(code, fmt.Sprintf("called Abort(%d)", code))
}

// Stats are one rank's counters, over all its communicators. They include the messages
// that collectives send. The nearest in MPI is the MPI_T interface.
type Stats struct {
	Sent, Received, BytesSent, BytesReceived int64

	// These and the next two divide the sent messages by how they travelled. An Eager one
	// left without waiting for its receiver, or was for the rank itself. A Pipelined one
	// went in pieces. A Direct one was copied once, from the sender's memory to the
	// receiver's.
	Eager, Pipelined, Direct int64

	// A Shared message was copied once, to or from a slice from [Alloc]. A Given one was
	// handed to a rank of this host by [Give].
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
