package coll

import (
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
	"github.com/nempi/nempi/mpi/internal/core"
)

// The collectives in this file are for the library's own use, inside the named call.

// AllgatherValue returns every rank's v, in rank order. T holds no pointers.
func AllgatherValue[T any](c *core.Comm, name string, v T) ([]T, error) {
	me, elem, values := c.Collective().Rank(), layout.For[T](), make([]T, len(c.Members()))
	values[me] = v
	all := Parts{Mem: layout.Bytes(values), Block: elem.Size()}
	call := Call{Name: name, Kind: Allgather, Root: Everyone, Elem: elem, Dst: all, Src: Parts{Mem: all.Part(me)}}
	return values, Do[byte](c, &call, nil)
}

// Sum returns the sum of every rank's v.
func Sum(c *core.Comm, name string, v int) (int, error) {
	elem := layout.For[int]()
	held := scratch.Get(elem.Size())
	defer held.Put()
	sum, mem := layout.Elements[int](held.Bytes), Parts{Mem: held.Bytes}
	sum[0] = v
	call := Call{Name: name, Kind: Reduce, Root: Everyone, Elem: elem, Dst: mem, Src: mem}
	err := Do(c, &call, func(dst, src []int) { dst[0] += src[0] })
	return sum[0], err
}
