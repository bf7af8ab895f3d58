// Package coll owns the collective algorithms. Their arguments have been
// checked, and their errors give only the cause.
package coll

import (
	"cmp"
	"math/bits"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/core"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
)

// A round is one collective's use of its communicator.
type round struct {
	*ch3.Channel
	tag  int
	elem *layout.Type
}

func begin(c *core.Comm, elem *layout.Type) (round, error) {
	return round{c.Collective(), c.NextTag(), elem}, c.Collective().Err()
}

// exchange sends src and fills dst. Either rank may be ProcNull.
func (r *round) exchange(dst []byte, from int, src []byte, to int) error {
	sent := r.Start(&ch3.Op{Buf: layout.Dense(src, r.elem), Rank: to, Tag: r.tag})
	status, err := r.Do(&ch3.Op{Buf: layout.Dense(dst, r.elem), Rank: from, Tag: r.tag, Mode: ch3.Receive})
	if err == nil && from != ch3.ProcNull && status.Bytes != len(dst) {
		err = errs.New(errs.Arg, "rank %d passed %d bytes, and this rank %d", from, status.Bytes, len(dst))
	}
	_, sendErr := sent.Wait()
	return cmp.Or(err, sendErr)
}

// Barrier is a dissemination barrier.
func Barrier(c *core.Comm) error {
	r, err := begin(c, layout.Byte)
	for distance, size := 1, r.Size(); distance < size && err == nil; distance *= 2 {
		err = r.exchange(nil, (r.Rank()-distance+size)%size, nil, (r.Rank()+distance)%size)
	}
	return err
}

// Bcast sends buf down a binomial tree.
func Bcast(c *core.Comm, buf []byte, elem *layout.Type, root int) error {
	r, err := begin(c, elem)
	size := r.Size()
	me, reach := (r.Rank()-root+size)%size, 1<<bits.Len(uint(size))
	if me != 0 && err == nil {
		reach = me & -me
		err = r.exchange(buf, (me-reach+root)%size, nil, ch3.ProcNull)
	}
	for reach /= 2; reach > 0 && err == nil; reach /= 2 {
		if me+reach < size {
			err = r.exchange(nil, ch3.ProcNull, buf, (me+reach+root)%size)
		}
	}
	return err
}

// Allreduce combines buf in place up a binomial tree, in rank order, and broadcasts the result.
func Allreduce[T any](c *core.Comm, buf []T, op func(dst, src []T)) error {
	r, err := begin(c, layout.For[T]())
	mem := layout.Bytes(buf)
	theirs := scratch.Get(len(mem))
	defer theirs.Put()
	for reach := 1; reach < r.Size() && err == nil; reach *= 2 {
		if r.Rank()&reach != 0 {
			err = r.exchange(nil, ch3.ProcNull, mem, r.Rank()-reach)
			break
		}
		if r.Rank()+reach < r.Size() {
			if err = r.exchange(theirs.Bytes, r.Rank()+reach, nil, ch3.ProcNull); err == nil && len(mem) > 0 {
				op(buf, layout.Elements[T](theirs.Bytes))
			}
		}
	}
	if err != nil {
		return err
	}
	return Bcast(c, mem, r.elem, 0)
}
