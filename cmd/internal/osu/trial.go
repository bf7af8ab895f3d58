package osu

import (
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/rma"
)

// buffers are a rank's memory for a whole run.
type buffers struct {
	*options
	comm    *mpi.Comm
	out, in []byte
}

// newSlice returns n zeroed bytes, from where -A says.
func newSlice(c *mpi.Comm, o *options, n int) ([]byte, error) {
	if o.alloc {
		return mpi.Alloc[byte](c, n)
	}
	return pageAligned(n), nil
}

// newBuffers makes room for the longest size. Shorter ones use the start of it.
func (b Benchmark) newBuffers(c *mpi.Comm, o *options) (m buffers, err error) {
	outs, ins := 1, 1
	if b.collective != nil {
		outs, ins = b.collective.parts(c.Size())
	} else if o.check || o.apart {
		outs, ins = o.window, o.window
	}
	m = buffers{options: o, comm: c}
	if m.out, err = newSlice(c, o, outs*o.max); err == nil {
		m.in, err = newSlice(c, o, ins*o.max)
	}
	return m, err
}

// A trial is one rank's part in the rounds at one size. The lowest ranks lead: their times count.
// Point to point they are the lower half, each paired with the rank at its place in the upper half.
type trial struct {
	comm            *mpi.Comm
	leaders, peer   int
	leads           bool
	size            int
	layout          vector
	out, in         [][]byte // one for each message of the window
	outView, inView mpi.View // of the first of them, if layout is set
	ack             []byte
	requests        []mpi.Request
	receives        bool              // set by a round that fills in
	spacing         int               // between the messages in their buffer, and in window
	window          *rma.Window[byte] // set in a one-sided benchmark
	terms           *termType         // set in a sum
}

// trial lays a window's messages over one buffer, as the OSU benchmarks do except
// for gets, or apart, so that each can be checked.
func (m buffers) trial(size int, apart bool) *trial {
	c, pairs := m.comm, m.comm.Size()/2
	t := &trial{
		comm: c, leaders: pairs, peer: (c.Rank() + pairs) % c.Size(), leads: c.Rank() < pairs,
		size: size, layout: m.layout, ack: make([]byte, ackSize), requests: make([]mpi.Request, 0, 2*m.window),
	}
	if apart || m.apart {
		t.spacing = size
	}
	for i := range m.window {
		at := i * t.spacing
		t.out, t.in = append(t.out, m.out[at:at+size]), append(t.in, m.in[at:at+size])
	}
	if v := t.layout; v.set() {
		t.outView = mpi.Strided(t.out[0], size/v.stride, v.block, v.stride)
		t.inView = mpi.Strided(t.in[0], size/v.stride, v.block, v.stride)
	}
	used := (m.window-1)*t.spacing + size
	touch(m.out[:used], m.in[:used])
	return t
}

// touched is such that four of it make a float32 that is not subnormal, which would be slow to add.
const touched = 1

// touch writes every byte. Pages never written all read as one page of zeros, which flatters a copy.
func touch(buffers ...[]byte) {
	for _, buf := range buffers {
		for i := range buf {
			buf[i] = touched
		}
	}
}

const (
	tagData = iota
	tagAck
)

const ackSize = 1 // bytes in the reply to a window

func (t *trial) send() error {
	if t.layout.set() {
		return mpi.SendView(t.comm, t.outView, t.peer, tagData)
	}
	return mpi.Send(t.comm, t.out[0], t.peer, tagData)
}

func (t *trial) recv() (err error) {
	t.receives = true
	if t.layout.set() {
		_, err = mpi.RecvView(t.comm, t.inView, t.peer, tagData)
	} else {
		_, err = mpi.Recv(t.comm, t.in[0], t.peer, tagData)
	}
	return err
}

func (t *trial) startSends() {
	for _, buf := range t.out {
		t.requests = append(t.requests, mpi.Isend(t.comm, buf, t.peer, tagData))
	}
}

func (t *trial) startReceives() {
	t.receives = true
	for _, buf := range t.in {
		t.requests = append(t.requests, mpi.Irecv(t.comm, buf, t.peer, tagData))
	}
}

func (t *trial) wait() error {
	started := t.requests
	t.requests = started[:0]
	return mpi.WaitAll(started...)
}
