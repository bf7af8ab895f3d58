//go:build libmpi

package libmpi

// The collectives that only move data. Each is its namesake of package mpi, on bytes
// or on views, and so meets that on other ranks.

// #include "backend.h"
import "C"

import (
	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
	"github.com/nempi/nempi/mpi"
)

// A collective is one call of one, blocking or not.
type collective struct {
	*comm
	made    ints     // its request, if it is nonblocking
	staging *staging // nil while all its buffers are used in place
}

// staging is what a call needs because its buffers have gaps, where the engine takes only bytes.
type staging struct {
	borrowed []*scratch.Block
	result   []byte // to be unpacked into dst
	dst      layout.Buffer
	held     *datatype // for a function of the program's, which gets its handle
}

func newCollective(h handle, made ints) collective {
	c := commOf(h)
	if c.sides != nil {
		panic(&failure{code: C.NEMPI_UNSUPPORTED, text: "nempi supports no collective but MPI_Barrier on an intercommunicator; merge it first"})
	}
	made.need()
	return collective{comm: c, made: made}
}

// isRoot checks a root, and reports whether it is this rank.
func (x *collective) isRoot(root int) bool {
	if uint(root) >= uint(x.Size()) {
		fail(C.MPI_ERR_ROOT, "the root %d is not in this communicator, whose ranks are 0 to %d", root, x.Size()-1)
	}
	return root == x.Rank()
}

func (x *collective) stage() *staging {
	if x.staging == nil {
		x.staging = new(staging)
	}
	return x.staging
}

// packed returns a copy of b's bytes, which lasts as long as the call.
func (x *collective) packed(b *layout.Buffer) []byte {
	block := scratch.Get(b.Size())
	x.stage().borrowed = append(x.stage().borrowed, block)
	b.Pack(block.Bytes, 0)
	return block.Bytes
}

// source returns the bytes of a buffer that the call reads.
func (x *collective) source(b buffer) []byte {
	items := b.described()
	if items.Gapped() {
		return x.packed(&items)
	}
	return items.Span()
}

// target returns the bytes of the buffer that the call writes. They start as what it holds.
func (x *collective) target(b buffer) []byte {
	items := b.described()
	if items.Gapped() {
		x.stage().dst, x.stage().result = items, x.packed(&items)
		return x.staging.result
	}
	return items.Span()
}

// finish is a request's after.
func (s *staging) finish(err error) {
	if err == nil && s.result != nil {
		s.dst.Unpack(s.result, 0)
	}
	for _, block := range s.borrowed {
		block.Put()
	}
	if s.held != nil {
		s.held.release()
	}
}

// run ends the call, by one of its two forms.
func (x *collective) run(blocking func() error, nonblocking func() mpi.Request) {
	if !x.made.given() {
		err := blocking()
		if x.staging != nil {
			x.staging.finish(err)
		}
		check(err)
		return
	}
	r := request{comm: x.comm, main: ch3.Request(nonblocking()), collective: true}
	if x.staging != nil {
		r.after = x.staging.finish
	}
	r.deliver(x.made, nil)
}

// ownBlock returns this rank's block of all, or else the bytes of own, which must be as many.
func (x *collective) ownBlock(all []byte, own buffer, bytesOf func(buffer) []byte) []byte {
	n := len(all) / x.Size()
	if own.inPlace() {
		return all[x.Rank()*n:][:n]
	}
	mem := bytesOf(own)
	if len(mem) != n {
		fail(C.MPI_ERR_TRUNCATE, "this rank's own part has %d bytes in one buffer, and %d in the other", len(mem), n)
	}
	return mem
}

//export nempi_Barrier
func nempi_Barrier(h handle, made ints) (code C.int) {
	defer catch(&code)
	x := collective{comm: commOf(h), made: made}
	made.need()
	x.run(x.Barrier, x.Ibarrier)
	return
}

//export nempi_Bcast
func nempi_Bcast(b buffer, root int, h handle, made ints) (code C.int) {
	defer catch(&code)
	x := newCollective(h, made)
	x.isRoot(root)
	if items := b.described(); items.Gapped() {
		x.run(func() error { return mpi.BcastView(x.Comm, viewOf(items), root) },
			func() mpi.Request { return mpi.IbcastView(x.Comm, viewOf(items), root) })
	} else {
		x.run(func() error { return mpi.Bcast(x.Comm, items.Span(), root) },
			func() mpi.Request { return mpi.Ibcast(x.Comm, items.Span(), root) })
	}
	return
}

//export nempi_Gather
func nempi_Gather(send, recv buffer, root int, h handle, made ints) (code C.int) {
	defer catch(&code)
	var dst, src []byte
	x := newCollective(h, made)
	if x.isRoot(root) {
		dst = x.target(recv.times(x.Size()))
		src = x.ownBlock(dst, send, x.source)
	} else {
		src = x.source(send)
	}
	x.run(func() error { return mpi.Gather(x.Comm, dst, src, root) }, func() mpi.Request { return mpi.Igather(x.Comm, dst, src, root) })
	return
}

//export nempi_Scatter
func nempi_Scatter(send, recv buffer, root int, h handle, made ints) (code C.int) {
	defer catch(&code)
	var dst, src []byte
	x := newCollective(h, made)
	if x.isRoot(root) {
		src = x.source(send.times(x.Size()))
		dst = x.ownBlock(src, recv, x.target)
	} else {
		dst = x.target(recv)
	}
	if len(src) > 0 && recv.inPlace() {
		// The engine would copy this rank's block onto itself, and the program's may be read-only.
		dst = x.packed(new(layout.Dense(dst, layout.Byte)))
	}
	x.run(func() error { return mpi.Scatter(x.Comm, dst, src, root) }, func() mpi.Request { return mpi.Iscatter(x.Comm, dst, src, root) })
	return
}

//export nempi_Allgather
func nempi_Allgather(send, recv buffer, h handle, made ints) (code C.int) {
	defer catch(&code)
	x := newCollective(h, made)
	dst := x.target(recv.times(x.Size()))
	src := x.ownBlock(dst, send, x.source)
	x.run(func() error { return mpi.Allgather(x.Comm, dst, src) }, func() mpi.Request { return mpi.Iallgather(x.Comm, dst, src) })
	return
}

//export nempi_Alltoall
func nempi_Alltoall(send, recv buffer, h handle, made ints) (code C.int) {
	defer catch(&code)
	var src []byte
	x := newCollective(h, made)
	dst := x.target(recv.times(x.Size()))
	if send.inPlace() {
		src = x.packed(new(layout.Dense(dst, layout.Byte)))
	} else {
		src = x.source(send.times(x.Size()))
		apart(dst, src)
	}
	x.run(func() error { return mpi.Alltoall(x.Comm, dst, src) }, func() mpi.Request { return mpi.Ialltoall(x.Comm, dst, src) })
	return
}

func apart(dst, src []byte) {
	if layout.Overlap(dst, src) {
		fail(C.MPI_ERR_BUFFER, "the send buffer overlaps the receive buffer; use MPI_IN_PLACE")
	}
}

// rootedViews returns those of a v form that has a root. In place, the root has nothing for itself.
func (x *collective) rootedViews(all *parts, own buffer, root int) (views []mpi.View, view mpi.View) {
	if !x.isRoot(root) {
		return nil, own.view()
	}
	views = all.views(x.Size())
	if own.inPlace() {
		views[root] = mpi.View{}
		return views, mpi.View{}
	}
	return views, own.view()
}

//export nempi_Gatherv
func nempi_Gatherv(send buffer, recv parts, root int, h handle, made ints) (code C.int) {
	defer catch(&code)
	x := newCollective(h, made)
	dst, src := x.rootedViews(&recv, send, root)
	x.run(func() error { return mpi.GatherView(x.Comm, dst, src, root) }, func() mpi.Request { return mpi.IgatherView(x.Comm, dst, src, root) })
	return
}

//export nempi_Scatterv
func nempi_Scatterv(send parts, recv buffer, root int, h handle, made ints) (code C.int) {
	defer catch(&code)
	x := newCollective(h, made)
	src, dst := x.rootedViews(&send, recv, root)
	x.run(func() error { return mpi.ScatterView(x.Comm, dst, src, root) }, func() mpi.Request { return mpi.IscatterView(x.Comm, dst, src, root) })
	return
}

//export nempi_Allgatherv
func nempi_Allgatherv(send buffer, recv parts, h handle, made ints) (code C.int) {
	defer catch(&code)
	x := newCollective(h, made)
	dst := recv.views(x.Size())
	src := dst[x.Rank()]
	if !send.inPlace() {
		src = send.view()
	}
	x.run(func() error { return mpi.AllgatherView(x.Comm, dst, src) }, func() mpi.Request { return mpi.IallgatherView(x.Comm, dst, src) })
	return
}

//export nempi_Alltoallv
func nempi_Alltoallv(send, recv parts, h handle, made ints) (code C.int) {
	defer catch(&code)
	var src []mpi.View
	x := newCollective(h, made)
	dst := recv.views(x.Size())
	if send.inPlace() {
		for i := range dst {
			src = append(src, mpi.Whole(x.packed((*layout.View)(&dst[i]).Buffer())))
		}
	} else {
		src = send.views(x.Size())
	}
	x.run(func() error { return mpi.AlltoallView(x.Comm, dst, src) }, func() mpi.Request { return mpi.IalltoallView(x.Comm, dst, src) })
	return
}
