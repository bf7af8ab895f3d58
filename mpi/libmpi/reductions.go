//go:build libmpi

package libmpi

// The collectives that combine data. The engine combines packed elements.

// #include "backend.h"
import "C"

import (
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll"
	"github.com/nempi/nempi/mpi/internal/shmcoll"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// A reduction is one call of such a collective.
type reduction struct {
	collective
	combination
	kind     spec.Kind
	root     int
	dst, src []byte
	offsets  []int // of each rank's part of src, in MPI_Reduce_scatter
}

// prepare checks all but the buffers. recv has the call's datatype.
func (x *reduction) prepare(kind spec.Kind, recv buffer, op, h handle, made ints) {
	x.collective, x.kind, x.root = newCollective(h, made), kind, spec.Everyone
	count(int(recv.count))
	t := committedType(recv.datatype)
	x.combination = combinationOf(op, t)
	if x.name == "" && made.given() {
		t.hold()
		x.stage().held = t
	}
}

// operands sets the buffers of a call whose result goes to recv, and whose operand has n items.
func (x *reduction) operands(send address, n C.MPI_Count, recv buffer) {
	x.dst = x.target(recv)
	if send == inPlace {
		x.src = x.source(buffer{at: recv.at, count: n, datatype: recv.datatype})
		return
	}
	x.src = x.source(buffer{at: send, count: n, datatype: recv.datatype})
	apart(x.dst, x.src)
}

// reduce ends the call, which has the names of its namesakes in package mpi.
func (x *reduction) reduce(blocking, nonblocking string) {
	x.run(func() error {
		if done, err := x.tryShort(blocking); done {
			return err
		}
		return x.call(blocking).Do()
	}, func() mpi.Request { return mpi.Request(x.call(nonblocking).Start()) })
}

func (x *reduction) tryShort(name string) (done bool, err error) {
	c := x.core()
	if c.Group() == nil || x.kind == spec.ReduceScatter {
		return false, nil
	}
	s := shmcoll.Short{Kind: x.kind, Root: x.root, Block: len(x.src), Dst: x.dst, Src: x.src, Elem: x.element, Op: x.op}
	outcome := c.Group().TryShort(c.Context(), &s, c.Order())
	if outcome == shmcoll.Published {
		return true, coll.Resume(c, name, &s)
	}
	return outcome == shmcoll.Finished, nil
}

func (x *reduction) call(name string) *coll.Run {
	run := coll.New(x.core(), name, x.kind, x.element)
	run.Root, run.Op, run.Predefined = x.root, x.op, x.name
	run.Dst.Set(x.dst)
	run.Src.Set(x.src)
	if x.offsets != nil {
		run.Varied, run.Src.Offsets = true, x.offsets
	} else if x.kind == spec.ReduceScatter {
		run.Src.Block = len(x.dst)
	}
	return run
}

//export nempi_Reduce
func nempi_Reduce(send address, recv buffer, op handle, root int, h handle, made ints) (code C.int) {
	defer catch(&code)
	var x reduction
	x.prepare(spec.Reduce, recv, op, h, made)
	x.root = root
	if x.isRoot(root) {
		x.operands(send, recv.count, recv)
	} else {
		recv.at = send
		x.src = x.source(recv)
	}
	x.reduce("Reduce", "Ireduce")
	return
}

//export nempi_Allreduce
func nempi_Allreduce(send address, recv buffer, op, h handle, made ints) (code C.int) {
	defer catch(&code)
	var x reduction
	x.prepare(spec.Allreduce, recv, op, h, made)
	x.operands(send, recv.count, recv)
	x.reduce("Allreduce", "Iallreduce")
	return
}

//export nempi_Scan
func nempi_Scan(send address, recv buffer, op, h handle, made ints) (code C.int) {
	defer catch(&code)
	var x reduction
	intracommOf(h)
	x.prepare(spec.Scan, recv, op, h, made)
	x.operands(send, recv.count, recv)
	x.reduce("Scan", "Iscan")
	return
}

//export nempi_Exscan
func nempi_Exscan(send address, recv buffer, op, h handle, made ints) (code C.int) {
	defer catch(&code)
	var x reduction
	intracommOf(h)
	x.prepare(spec.Exscan, recv, op, h, made)
	if x.Rank() > 0 {
		x.operands(send, recv.count, recv)
	} else { // which gets no result, and needs no buffer for one
		if send != inPlace {
			recv.at = send
		}
		x.src = x.source(recv)
		x.dst = x.src
	}
	x.reduce("Exscan", "Iexscan")
	return
}

//export nempi_Reduce_scatter_block
func nempi_Reduce_scatter_block(send address, recv buffer, op, h handle, made ints) (code C.int) {
	defer catch(&code)
	var x reduction
	x.prepare(spec.ReduceScatter, recv, op, h, made)
	x.operands(send, recv.times(x.Size()).count, recv)
	x.reduce("ReduceScatterBlock", "IreduceScatterBlock")
	return
}

//export nempi_Reduce_scatter
func nempi_Reduce_scatter(send address, recv buffer, op handle, counts ints, h handle, made ints) (code C.int) {
	defer catch(&code)
	var x reduction
	x.prepare(spec.ReduceScatter, recv, op, h, made)
	total, size := 0, datatypeOf(recv.datatype).size
	x.offsets = make([]int, x.Size()+1)
	for rank := range x.Size() {
		total = count(total + count(counts.get(rank)))
		x.offsets[rank+1] = product(total, size)
	}
	recv.count = C.MPI_Count(counts.get(x.Rank()))
	x.operands(send, C.MPI_Count(total), recv)
	x.reduce("ReduceScatter", "IreduceScatter")
	return
}

//export nempi_Reduce_local
func nempi_Reduce_local(in address, inout buffer, op handle) (code C.int) {
	defer catch(&code)
	t, dst := committedType(inout.datatype), inout.described()
	c, src := combinationOf(op, t), buffer{at: in, count: inout.count, datatype: inout.datatype}.described()
	if in == inout.at && dst.Size() > 0 {
		fail(C.MPI_ERR_BUFFER, "the two buffers are the same")
	}
	switch u, own := c.op.(*userCombination); {
	case dst.Size() == 0:
	case own:
		u.call(in, inout.at, int(inout.count))
	case !dst.Gapped(): // every predefined operation commutes
		c.op.Apply(dst.Span(), src.Span())
	default:
		result, operand := packedCopy(&dst), packedCopy(&src)
		c.op.Apply(result.Span(), operand.Span())
		layout.Copy(&dst, &result, 0, dst.Size())
	}
	return
}
