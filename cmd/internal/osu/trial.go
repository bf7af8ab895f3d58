package osu

import (
	"errors"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/rma"
)

// buffers are a rank's memory for a whole run.
type buffers struct {
	*options
	out, in []byte
}

// newSlice returns n zeroed elements, from where -A says.
func newSlice[T any](c *mpi.Comm, o *options, n int) ([]T, error) {
	if o.alloc {
		return mpi.Alloc[T](c, n)
	}
	return make([]T, n), nil
}

// freeSlices undoes newSlice.
func freeSlices[T any](c *mpi.Comm, o *options, all ...[]T) (err error) {
	for _, s := range all {
		if o.alloc && s != nil {
			err = errors.Join(err, mpi.Release(c, s))
		}
	}
	return err
}

// newPair returns a slice to send from, and one to receive into.
func newPair[T any](c *mpi.Comm, o *options, outs, ins int) (out, in []T, err error) {
	if out, err = newSlice[T](c, o, outs); err == nil {
		in, err = newSlice[T](c, o, ins)
	}
	return out, in, err
}

func newBuffers(c *mpi.Comm, o *options) (b buffers, err error) {
	n := o.max
	if o.check || o.apart {
		n *= o.window
	}
	b.options = o
	b.out, b.in, err = newPair[byte](c, o, n, n)
	// Pages never written all read as one page of zeros, which flatters a copy.
	fill(b.out, 1)
	fill(b.in, 2)
	return b, err
}

// A trial is one rank's part in the rounds at one size. Point to point, each rank
// of the lower half leads, and is paired with the rank at its place in the upper half.
type trial struct {
	comm        *mpi.Comm
	pairs, peer int
	leads       bool
	size        int
	layout      vector
	out, in     [][]byte // one for each message of the window
	requests    []mpi.Request
	terms, sums []float32         // in place of out and in, for a reduction
	receives    bool              // set by a round that fills in
	spacing     int               // between the messages in their buffer, and in window
	window      *rma.Window[byte] // one of these two is set in a one-sided benchmark
	counter     *rma.Window[uint64]
}

// trial lays a window's messages over one buffer, as the OSU benchmarks do except
// for gets, or apart, so that each can be checked.
func (b buffers) trial(c *mpi.Comm, size int, apart bool) *trial {
	pairs := c.Size() / 2
	t := &trial{
		comm: c, pairs: pairs, peer: (c.Rank() + pairs) % c.Size(), leads: c.Rank() < pairs,
		size: size, layout: b.layout, requests: make([]mpi.Request, 0, 2*b.window),
	}
	if apart || b.apart {
		t.spacing = size
	}
	for i := range b.window {
		at := i * t.spacing
		t.out, t.in = append(t.out, b.out[at:at+size]), append(t.in, b.in[at:at+size])
	}
	return t
}

const (
	tagData = iota
	tagAck
)

func (t *trial) view(buf []byte) mpi.View {
	return mpi.Strided(buf, t.size/t.layout.stride, t.layout.block, t.layout.stride)
}

func (t *trial) send() error {
	if t.layout.set() {
		return mpi.SendView(t.comm, t.view(t.out[0]), t.peer, tagData)
	}
	return mpi.Send(t.comm, t.out[0], t.peer, tagData)
}

func (t *trial) recv() (err error) {
	t.receives = true
	if t.layout.set() {
		_, err = mpi.RecvView(t.comm, t.view(t.in[0]), t.peer, tagData)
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
