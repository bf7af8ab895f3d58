package mpigob

import (
	"cmp"
	"fmt"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll"
	"github.com/nempi/nempi/mpi/internal/core"
)

// Reduce combines every rank's v with op, and returns the result on the root, and
// the zero value elsewhere (MPI_Reduce of serialised values). op must be
// associative, and need not commute: a is from lower ranks than b. Both are decoded
// copies, so op may change or return either.
//
// A value, or a result of op, that cannot be encoded or decoded gives an error on
// the rank that tried, and on the root.
func Reduce[T any](c *mpi.Comm, v T, op func(a, b T) T, root int) (T, error) {
	var zero T
	t, err := newTree(c, "Reduce", op != nil, root)
	if err != nil {
		return zero, failed("Reduce", err)
	}
	part, err := fold(t, v, op)
	switch {
	case c.Rank() == 0 && root != 0:
		err = cmp.Or(t.send(part, root), err)
	case c.Rank() == root && root != 0:
		var lost error
		part, lost = t.receive(0)
		err = cmp.Or(lost, err)
	}
	if err != nil || c.Rank() != root {
		return zero, failed("Reduce", err)
	}
	result, err := unpack[T](part, 0)
	return result, failed("Reduce", err)
}

// Allreduce is [Reduce] that returns the same result on every rank (MPI_Allreduce
// of serialised values). What cannot be encoded or decoded on the way to that
// result gives an error on every rank.
func Allreduce[T any](c *mpi.Comm, v T, op func(a, b T) T) (T, error) {
	var zero T
	t, err := newTree(c, "Allreduce", op != nil, 0)
	if err != nil {
		return zero, failed("Allreduce", err)
	}
	part, own := fold(t, v, op)
	part, err = mpi.BcastAppend(c, nil, part, 0)
	if err = cmp.Or(err, own); err != nil {
		return zero, failed("Allreduce", err)
	}
	result, err := unpack[T](part, 0)
	return result, failed("Allreduce", err)
}

// fold combines the ranks' values up a binomial tree, whose every subtree is a run
// of ranks that starts with its top. On rank 0 the part holds the result, or the
// first error part. The error is this rank's own.
func fold[T any](t tree, v T, op func(a, b T) T) ([]byte, error) {
	me, size := t.channel.Rank(), t.channel.Size()
	var total total[T]
	total.part, total.err = pack(&v, me)
	distance := 1
	for ; me&distance == 0 && distance < size; distance *= 2 {
		if child := me + distance; child < size {
			part, err := t.receive(child)
			if err != nil {
				total.fail(errorPart(partLost, fmt.Errorf("rank %d cannot receive rank %d's value: %w", me, child, err)))
			}
			total.add(part, me, child, op)
		}
	}
	if total.part == nil {
		total.part, total.err = pack(&total.value, me)
	}
	if me == 0 {
		return total.part, total.err
	}
	return total.part, cmp.Or(t.send(total.part, me-distance), total.err)
}

// A total is what a rank has combined so far. It starts as the part of the rank's
// own value, so that a leaf of the tree decodes nothing. An error part is final.
type total[T any] struct {
	part  []byte // nil while value stands in its place
	value T
	err   error // why this rank made an error part
}

// fail makes the total an error part, unless it is one.
func (t *total[T]) fail(part []byte, err error) {
	if !isErrorPart(t.part) {
		t.part, t.err = part, err
	}
}

// add combines the total of rank me with the part of a higher rank.
func (t *total[T]) add(part []byte, me, from int, op func(a, b T) T) {
	if isErrorPart(t.part) || isErrorPart(part) {
		t.fail(part, nil)
		return
	}
	var ownErr error
	if t.part != nil {
		t.value, ownErr = decodePart[T](t.part, me)
	}
	operand, err := decodePart[T](part, from)
	if err = cmp.Or(ownErr, err); err != nil {
		t.fail(errorPart(partUndecodable, fmt.Errorf("rank %d %w", me, err)))
		return
	}
	t.part, t.value = nil, op(t.value, operand)
}

// A tree carries one reduction's parts. It uses the channel of the communicator's
// collectives, which no receive of the program's can match.
type tree struct {
	coll.Dialogue
	call    string
	channel *ch3.Channel
}

// newTree checks a reduction's arguments, and gives it its place among c's collectives.
func newTree(c *mpi.Comm, call string, hasOp bool, root int) (tree, error) {
	switch {
	case c.Size() == 0:
		return tree{}, errNoComm
	case !hasOp:
		return tree{}, errs.New(mpi.ErrArg, "op is nil")
	case root < 0 || root >= c.Size():
		return tree{}, errs.New(mpi.ErrArg, "root %d is not in this communicator, whose ranks are 0 to %d", root, c.Size()-1)
	}
	comm := (*core.Comm)(c)
	dialogue, err := coll.BeginDialogue(comm, call, root)
	return tree{Dialogue: dialogue, call: call, channel: comm.Collective()}, err
}

func (t tree) send(part []byte, to int) error {
	return t.Transfer(&p2p.Op{Call: t.call, Buf: layout.Dense(part, layout.Byte), Rank: to})
}

func (t tree) receive(from int) ([]byte, error) {
	var part []byte
	op := receiveInto(&part, t.call, from, 0)
	err := t.Transfer(&op)
	return part, err
}
