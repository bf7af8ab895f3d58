// Package p2p describes one send or receive, as the layers above ask the engine
// for it: its arguments, its outcome, and the words for it in an error (p2p.go), and
// whether its buffer holds a message (admit.go).
package p2p

import (
	"context"
	"fmt"

	"github.com/nempi/nempi/ch3/match"
	"github.com/nempi/nempi/ch3/unexpected"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/nemesis"
)

// The special ranks and tags, with the values that package mpi gives them.
const (
	AnySource = match.AnySource
	ProcNull  = -3
	AnyTag    = match.AnyTag
	MaxTag    = 1<<31 - 1
)

// A Mode changes what an Op does.
type Mode uint16

const (
	// Receive is set for a receive or a probe, and clear for a send.
	Receive Mode = 1 << iota
	// Synchronous makes a send complete only once its receive has matched.
	Synchronous
	// NonEmpty makes a receive refuse an empty message as a mismatch.
	NonEmpty
	// Standing marks a receive that a service keeps posted. Waiting for it is
	// no stall, and gives way to the program's own calls.
	Standing
	// Uncancellable is for a service's receive that a program is handed: were that
	// cancelled, later ones would match the wrong messages.
	Uncancellable
	// Claiming makes a probe keep every other receive and probe from its message.
	Claiming
	// Buffered makes Detach copy what cannot leave at once.
	Buffered
	// Inner marks a step of the call that is named. Its errors give only the cause,
	// and a receive must get exactly its buffer's length.
	Inner
	// Giving makes a send hand over its buffer, a block of an arena.
	Giving
	// Taking makes a receive end with such a block as its buffer.
	Taking
)

// A Grower makes room for a message whose length the receiver did not know.
type Grower interface {
	// Grow returns n new bytes, a whole number of elements. It runs under the
	// engine's lock, on any goroutine.
	Grow(n int) ([]byte, error)
}

// An Op describes a send or a receive. Its rank and tag must be valid for it.
type Op struct {
	// Call names the operation in errors. If it is empty they give only the cause.
	Call      string
	Buf       layout.Buffer
	Rank, Tag int
	Mode      Mode
	// Grower, if set, supplies the memory for a message that Buf is too short for.
	Grower Grower
	// Ctx, if set, ends the operation when it ends, unless that has matched.
	Ctx context.Context
}

// Ended returns the error of op's context, if it has one that has ended.
func (op *Op) Ended() error {
	if op.Ctx == nil {
		return nil
	}
	return op.Ctx.Err()
}

// Set fills in all but the memory. Go would build a literal elsewhere and copy
// it, which takes a tenth of a short message's time.
func (op *Op) Set(call string, rank, tag int, mode Mode) {
	op.Call, op.Rank, op.Tag, op.Mode = call, rank, tag, mode
}

// CheckAddress returns why op's rank or tag is not valid in a channel of that size, or nil.
func (op *Op) CheckAddress(size int) error {
	switch receive := op.Mode&Receive != 0; {
	case uint(op.Rank) >= uint(size) && op.Rank != ProcNull && (!receive || op.Rank != AnySource):
		return errs.New(errs.Arg, "rank %d is not in this communicator, whose ranks are 0 to %d; use ProcNull for nobody", op.Rank, size-1)
	case uint(op.Tag) > MaxTag && (!receive || op.Tag != AnyTag):
		return errs.New(errs.Arg, "tag %d is not in 0 to %d", op.Tag, MaxTag)
	}
	return nil
}

// FromProgram reports whether the program itself asked for this send or receive.
func (op *Op) FromProgram() bool { return op.Call != "" && op.Mode&Inner == 0 }

// Explain puts the operation, and the rank that called it, around a cause.
func (op *Op) Explain(rank int, cause error) error {
	if !op.FromProgram() {
		return cause
	}
	direction, whom := "to", fmt.Sprint("rank ", op.Rank)
	if op.Mode&Receive != 0 {
		direction = "from"
	}
	switch op.Rank {
	case AnySource:
		whom = "any rank"
	case ProcNull:
		whom = "ProcNull"
	}
	return fmt.Errorf("mpi: %s %s %s, %s: %w (on rank %d)", op.Call, direction, whom, TagName(op.Tag), cause, rank)
}

// TagName returns "tag 7", or "any tag".
func TagName(tag int) string {
	if tag == AnyTag {
		return "any tag"
	}
	return fmt.Sprint("tag ", tag)
}

// A Status describes a message.
type Status struct {
	Source, Tag  int
	Count, Bytes int
}

// NoStatus is the status of anything but a receive that matched.
func NoStatus() Status { return Status{Source: AnySource, Tag: AnyTag} }

// AllowedBy reports whether a send may go eagerly to a rank that has set that level of throttle.
func (op *Op) AllowedBy(level nemesis.Throttle) bool {
	return unexpected.Allows(level, op.Buf.Size(), op.Mode&Synchronous != 0)
}
