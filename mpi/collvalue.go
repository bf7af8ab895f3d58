package mpi

import (
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// pooledSlice returns a slice that holds only v, and the block to put back after use.
// The engine may keep a buffer, so a slice of v itself would move v to the heap.
func pooledSlice[T any](v T) ([]T, *scratch.Block) {
	elem := layout.For[T]()
	if elem == nil || elem.Size() == 0 {
		return []T{v}, scratch.Get(0)
	}
	held := scratch.Get(elem.Size())
	buf := layout.Elements[T](held.Bytes)
	buf[0] = v
	return buf, held
}

// AllreduceValue is [Allreduce] of one value (MPI_Allreduce with a count of 1).
func AllreduceValue[T any](c *Comm, v T, op Op[T]) (T, error) {
	buf, held := pooledSlice(v)
	err := reduce(c, "AllreduceValue", spec.Allreduce, buf, buf, op)
	v = buf[0]
	held.Put()
	return v, err
}

// BcastValue returns the root's v (MPI_Bcast with a count of 1).
func BcastValue[T any](c *Comm, v T, root int) (T, error) {
	buf, held := pooledSlice(v)
	defer held.Put()
	err := bcast(c, "BcastValue", buf, root)
	return buf[0], err
}

// ExscanValue is [Exscan] of one value (MPI_Exscan with a count of 1). Rank 0
// gets the zero value, so that with [Sum] every rank gets its offset.
func ExscanValue[T any](c *Comm, v T, op Op[T]) (T, error) {
	buf, held := pooledSlice(v)
	defer held.Put()
	err := reduce(c, "ExscanValue", spec.Exscan, buf, buf, op)
	if c.Rank() == 0 {
		clear(buf)
	}
	return buf[0], err
}

// AllgatherValue returns every rank's v, in rank order (MPI_Allgather with a count of 1).
func AllgatherValue[T any](c *Comm, v T) ([]T, error) {
	buf, held := pooledSlice(v)
	defer held.Put()
	all := make([]T, c.Size())
	if err := newAllgather(c, "AllgatherValue", all, buf).do(); err != nil {
		return nil, err
	}
	return all, nil
}
