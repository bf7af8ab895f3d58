//go:build libmpi

package libmpi

// Point-to-point communication.

// #include "backend.h"
import "C"

import (
	"sync"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi"
)

// modes are what the front's numbers mean to the engine, and what reports call them.
var modes = [...]struct {
	mode                  p2p.Mode
	blocking, nonblocking string
}{
	C.NEMPI_STANDARD:    {0, "Send", "Isend"},
	C.NEMPI_SYNCHRONOUS: {p2p.Synchronous, "Ssend", "Issend"},
	C.NEMPI_BUFFERED:    {p2p.Buffered, "Bsend", "Ibsend"},
	C.NEMPI_RECEIVE:     {p2p.Receive, "Recv", "Irecv"},
}

// address fills in all of op but its buffer.
func (c *comm) address(op *p2p.Op, call string, rank, tag int, mode p2p.Mode) {
	switch receive := mode&p2p.Receive != 0; {
	case tag >= 0:
	case receive && tag == C.MPI_ANY_TAG:
		tag = p2p.AnyTag
	default:
		fail(C.MPI_ERR_TAG, "the tag %d is negative", tag)
	}
	switch peers := c.peers(); {
	case uint(rank) < uint(peers):
		rank = c.inChannel(rank)
	case rank == C.MPI_PROC_NULL:
		rank = p2p.ProcNull
	case rank == C.MPI_ANY_SOURCE && mode&p2p.Receive != 0:
		rank = p2p.AnySource
	default:
		fail(C.MPI_ERR_RANK, "rank %d is not in this communicator, whose ranks are 0 to %d", rank, peers-1)
	}
	op.Set(call, rank, tag, mode)
}

// prepare fills in op. The buffer of one for MPI_PROC_NULL may be anywhere.
func (c *comm) prepare(op *p2p.Op, call string, b *buffer, rank, tag int, mode p2p.Mode) {
	c.address(op, call, rank, tag, mode)
	if op.Rank == p2p.ProcNull && b.count > 0 {
		b.count = 0
	}
	b.describe(&op.Buf)
}

// report gives the program the status of a receive or a probe on c.
func (c *comm) report(dst *C.MPI_Status, s p2p.Status) {
	s.Source = c.fromChannel(s.Source)
	putStatus(dst, &s, false)
}

// sendBuffered needs none of the attached buffer, as the engine makes its own copy.
func sendBuffered(channel *ch3.Channel, op p2p.Op) {
	if op.Buf.Gapped() {
		op.Buf, op.Mode = packedCopy(&op.Buf), 0
	}
	check(channel.Detach(&op))
}

//export nempi_Send
func nempi_Send(mode int, b *buffer, to, tag int, h handle) (code C.int) {
	defer catch(&code)
	var op p2p.Op
	c := commOf(h)
	c.prepare(&op, modes[mode].blocking, b, to, tag, modes[mode].mode)
	if mode == C.NEMPI_BUFFERED {
		sendBuffered(c.channel, op)
	} else {
		check(c.channel.Send(&op))
	}
	return
}

//export nempi_Recv
func nempi_Recv(b *buffer, from, tag int, h handle, status *C.MPI_Status) (code C.int) {
	defer catch(&code)
	var op p2p.Op
	var s p2p.Status
	c := commOf(h)
	c.prepare(&op, "Recv", b, from, tag, p2p.Receive)
	err := c.channel.Recv(&op, &s)
	c.report(status, s)
	check(err)
	return
}

// begin starts a send of any mode, or a receive.
func begin(channel *ch3.Channel, op *p2p.Op) ch3.Request {
	switch op.Mode {
	case p2p.Receive:
		return channel.Irecv(op)
	case p2p.Buffered:
		sendBuffered(channel, *op)
		return ch3.Request{}
	}
	return channel.Isend(op)
}

//export nempi_Isend
func nempi_Isend(mode int, b *buffer, rank, tag int, h handle, made ints) (code C.int) {
	defer catch(&code)
	var op p2p.Op
	c := commOf(h)
	c.prepare(&op, modes[mode].nonblocking, b, rank, tag, modes[mode].mode)
	made.need()
	made.setHandle(requests.add(request{comm: c, main: begin(c.channel, &op)}))
	return
}

// A persistent is what a request starts each time.
type persistent struct {
	channel ch3.Channel // its own, which MPI_Comm_free does not close
	op      p2p.Op
}

//export nempi_Send_init
func nempi_Send_init(mode int, b *buffer, rank, tag int, h handle, made ints) (code C.int) {
	defer catch(&code)
	c := commOf(h)
	p := &persistent{channel: c.channel.Engine().Channel(c.channel.Context(), c.channel.Rank(), c.channel.Members())}
	c.prepare(&p.op, "Start", b, rank, tag, modes[mode].mode)
	made.need()
	made.setHandle(requests.add(request{comm: c, persistent: p, inactive: true}))
	return
}

//export nempi_Startall
func nempi_Startall(n int, handles ints) (code C.int) {
	defer catch(&code)
	for i := range count(n) {
		r := requests.get(handle(handles.get(i)))
		if r.persistent == nil || !r.inactive {
			fail(C.MPI_ERR_REQUEST, "request %d is not persistent, or has been started and not waited for", i)
		}
		*r = request{comm: r.comm, persistent: r.persistent, main: begin(&r.persistent.channel, &r.persistent.op)}
	}
	return
}

//export nempi_Sendrecv
func nempi_Sendrecv(src buffer, to, sendTag int, dst buffer, from, recvTag int, h handle, status *C.MPI_Status) (code C.int) {
	defer catch(&code)
	var in, out p2p.Op
	var s mpi.Status
	var err error
	c := commOf(h)
	c.prepare(&out, "Sendrecv", &src, to, sendTag, 0)
	c.prepare(&in, "Sendrecv", &dst, from, recvTag, p2p.Receive)
	if in.Buf.Gapped() || out.Buf.Gapped() {
		s, err = mpi.SendrecvView(c.Comm, viewOf(in.Buf), in.Rank, in.Tag, viewOf(out.Buf), out.Rank, out.Tag)
	} else {
		s, err = mpi.Sendrecv(c.Comm, in.Buf.Span(), in.Rank, in.Tag, out.Buf.Span(), out.Rank, out.Tag)
	}
	c.report(status, p2p.Status(s))
	check(err)
	return
}

//export nempi_Isendrecv
func nempi_Isendrecv(src buffer, to, sendTag int, dst buffer, from, recvTag int, h handle, made ints) (code C.int) {
	defer catch(&code)
	var in, out p2p.Op
	c := commOf(h)
	c.prepare(&out, "Isendrecv", &src, to, sendTag, 0)
	c.prepare(&in, "Isendrecv", &dst, from, recvTag, p2p.Receive)
	made.need()
	if layout.Overlap(in.Buf.Span(), out.Buf.Span()) {
		out.Buf = packedCopy(&out.Buf)
	}
	send := c.channel.Isend(&out)
	made.setHandle(requests.add(request{comm: c, others: []ch3.Request{send}, send: send, main: c.channel.Irecv(&in)}))
	return
}

// A message is an MPI_Message.
type message struct {
	comm  *comm
	claim ch3.Claim
}

var messages = table[message]{kind: "MPI_Message", null: C.MPI_MESSAGE_NULL, class: C.MPI_ERR_REQUEST}

// With a flag it does not block, and with a message it claims.
//
//export nempi_Probe
func nempi_Probe(from, tag int, h handle, flag, claimed ints, status *C.MPI_Status) (code C.int) {
	defer catch(&code)
	var op p2p.Op
	c := commOf(h)
	c.address(&op, "Probe", from, tag, p2p.Receive)
	flag.need()
	claimed.need()
	if claimed.given() {
		op.Call, op.Mode = "Mprobe", p2p.Receive|p2p.Claiming
	}
	claim, found, err := c.channel.Probe(&op, !flag.given())
	check(err)
	flag.putFlag(found)
	switch {
	case !found:
		claimed.setHandle(C.MPI_MESSAGE_NULL)
		return
	case op.Rank == p2p.ProcNull:
		claimed.setHandle(C.MPI_MESSAGE_NO_PROC)
	case claimed.given():
		claimed.setHandle(messages.add(message{c, claim}))
	}
	c.report(status, claim.Status())
	return
}

//export nempi_Mrecv
func nempi_Mrecv(b buffer, claimed ints, status *C.MPI_Status, made ints) (code C.int) {
	defer catch(&code)
	made.need()
	var op p2p.Op
	r := request{comm: process.self}
	if claimed.handle() == C.MPI_MESSAGE_NO_PROC {
		r.comm.prepare(&op, "Mrecv", &b, C.MPI_PROC_NULL, C.MPI_ANY_TAG, p2p.Receive)
		r.main = r.comm.channel.Irecv(&op)
		claimed.setHandle(C.MPI_MESSAGE_NULL)
	} else {
		m := *messages.get(claimed.handle())
		op.Set("Mrecv", m.claim.Status().Source, m.claim.Status().Tag, p2p.Receive)
		b.describe(&op.Buf)
		messages.take(claimed)
		r.comm, r.main = m.comm, m.claim.Ireceive(&op)
	}
	r.deliver(made, status)
	return
}

//export nempi_Get_count
func nempi_Get_count(status *C.MPI_Status, t handle, result ints) (code C.int) {
	defer catch(&code)
	switch size, n := datatypeOf(t).size, bytesOf(status); {
	case n == 0:
		result.put(0)
	case size == 0 || n%size != 0:
		result.put(C.MPI_UNDEFINED)
	default:
		result.put(n / size)
	}
	return
}

// An attachment is a buffer for buffered sends. It is only kept to be given back.
type attachment struct {
	mu       sync.Mutex
	attached bool
	at       address
	size     int
}

var processAttachment attachment

func attachmentOf(c ints) *attachment {
	if c.given() {
		return &commOf(c.handle()).attachment
	}
	return &processAttachment
}

//export nempi_Buffer_attach
func nempi_Buffer_attach(c ints, at address, size int) (code C.int) {
	defer catch(&code)
	a := attachmentOf(c)
	a.mu.Lock()
	defer a.mu.Unlock()
	if size < 0 {
		fail(C.MPI_ERR_ARG, "the size %d is negative", size)
	}
	if a.attached {
		fail(C.MPI_ERR_BUFFER, "a buffer is attached already; detach that first")
	}
	a.attached, a.at, a.size = true, at, size
	return
}

//export nempi_Buffer_detach
func nempi_Buffer_detach(c, at, size ints) (code C.int) {
	defer catch(&code)
	a := attachmentOf(c)
	a.mu.Lock()
	defer a.mu.Unlock()
	at.put(int(a.at))
	size.put(a.size)
	a.attached, a.at, a.size = false, 0, 0
	return
}

// No message is ever in the buffer.
//
//export nempi_Buffer_flush
func nempi_Buffer_flush(h handle, made ints) (code C.int) {
	defer catch(&code)
	r := request{comm: commOf(h)}
	r.deliver(made, nil)
	return
}
