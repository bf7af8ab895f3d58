package main

import (
	"context"

	"github.com/nempi/nempi/mpi"
)

const (
	maxWindow   = 64       // messages in flight in stream and duplex
	windowBytes = 64 << 20 // fewer if they would hold more, or a step would take a second
	depth       = 10000    // receives posted in deep
	workers     = 1000     // receives posted in waitany
	sides       = 4        // of a halo
)

var (
	reqs   = make([]mpi.Request, 0, depth)
	window int
)

func pingpong() {
	if rank == 0 {
		must(mpi.Send(world, out[:bytes], peer, 1))
	}
	must2(mpi.Recv(world, in[:bytes], peer, 1))
	if rank == 1 {
		must(mpi.Send(world, out[:bytes], peer, 1))
	}
}

func wildcard() {
	if rank == 0 {
		must(mpi.Send(world, out[:bytes], peer, 1))
	}
	must2(mpi.Recv(world, in[:bytes], mpi.AnySource, mpi.AnyTag))
	if rank == 1 {
		must(mpi.Send(world, out[:bytes], peer, 1))
	}
}

func ssend() {
	if rank == 0 {
		must(mpi.Ssend(world, out[:bytes], peer, 1))
	}
	must2(mpi.Recv(world, in[:bytes], peer, 1))
	if rank == 1 {
		must(mpi.Ssend(world, out[:bytes], peer, 1))
	}
}

// unsized is a ping-pong whose receiver does not know the length.
func unsized() {
	if rank == 0 {
		must(mpi.Send(world, out[:bytes], peer, 1))
	}
	_, _, err := mpi.RecvAppend(world, in[:0], peer, 1)
	must(err)
	if rank == 1 {
		must(mpi.Send(world, out[:bytes], peer, 1))
	}
}

// halo is a stencil's exchange: four sides are written, sent and received at once, and read.
func halo() {
	stamp++
	write(out[:sides*bytes], stamp)
	reqs = reqs[:0]
	for s := range sides {
		reqs = append(reqs, mpi.Irecv(world, in[s*bytes:][:bytes], peer, s))
	}
	for s := range sides {
		reqs = append(reqs, mpi.Isend(world, out[s*bytes:][:bytes], peer, s))
	}
	must(mpi.WaitAll(reqs...))
	read(in[:sides*bytes], stamp)
}

// planned does the work of halo, set up once.
func planned() loop {
	var recv, send []mpi.Edge
	for s := range sides {
		recv = append(recv, mpi.Edge{Rank: peer, Tag: s, View: mpi.Whole(in[s*bytes:][:bytes])})
		send = append(send, mpi.Edge{Rank: peer, Tag: s, View: mpi.Whole(out[s*bytes:][:bytes])})
	}
	plan := must2(world.Halo(recv, send))
	return loop{
		ops:   1,
		close: func() { must(plan.Free()) },
		step: func() {
			stamp++
			write(out[:sides*bytes], stamp)
			must2(plan.Start().Wait())
			read(in[:sides*bytes], stamp)
		},
	}
}

// waitany has a master take its workers' replies, one at a time, as they come.
func waitany() {
	if rank == 1 {
		reqs = reqs[:0]
		for i := range workers {
			reqs = append(reqs, mpi.Irecv(world, in[i*bytes:][:bytes], peer, i))
		}
		must(mpi.Send(world, out[:0], peer, 2))
		for range workers {
			_, _, err := mpi.WaitAny(context.Background(), reqs...)
			must(err)
		}
		return
	}
	must2(mpi.Recv(world, in[:0], peer, 2))
	for i := range workers {
		must(mpi.Send(world, out[:bytes], peer, i))
	}
}

func write(buf []byte, s byte) {
	for i := 0; i < len(buf); i += cacheLine {
		buf[i] = s
	}
}

func read(buf []byte, s byte) {
	var wrong byte
	for i := 0; i < len(buf); i += cacheLine {
		wrong |= buf[i] ^ s
	}
	if wrong != 0 {
		panic("loops: wrong data")
	}
}

// fresh does as an application does: every cache line is written before the send and read after the receive.
func fresh() {
	stamp++
	for from := range 2 {
		if rank == from {
			write(out[:bytes], stamp)
			must(mpi.Send(world, out[:bytes], peer, 1))
		} else {
			must2(mpi.Recv(world, in[:bytes], peer, 1))
			read(in[:bytes], stamp)
		}
	}
}

// give does the work of fresh, with one buffer that goes back and forth. Its twin in C is fresh.
func give() loop {
	var buf []byte
	if rank == 0 {
		buf = must2(mpi.Alloc[byte](world, bytes))
	}
	step := func() {
		for from := range 2 {
			stamp++
			if rank == from {
				write(buf, stamp)
				must(mpi.Give(world, buf, peer, 1))
				continue
			}
			var err error
			buf, _, err = mpi.Take[byte](world, peer, 1)
			must(err)
			read(buf, stamp)
		}
	}
	return loop{ops: 2, step: step, close: func() {
		if rank == 0 {
			must(mpi.Release(world, buf))
		}
	}}
}

// windowed is a kind whose step moves a window of messages.
func windowed(step func()) func() loop {
	return func() loop {
		window = min(max(windowBytes/max(bytes, 1), 2), maxWindow)
		return loop{step: step, ops: window}
	}
}

func exchange(sends, receives bool) {
	reqs = reqs[:0]
	for i := 0; receives && i < window; i++ {
		reqs = append(reqs, mpi.Irecv(world, in[:bytes], peer, 1))
	}
	for i := 0; sends && i < window; i++ {
		reqs = append(reqs, mpi.Isend(world, out[:bytes], peer, 1))
	}
	must(mpi.WaitAll(reqs...))
}

func stream() {
	exchange(rank == 0, rank == 1)
	if rank == 1 {
		must(mpi.Send(world, out[:0], peer, 2))
	} else {
		must2(mpi.Recv(world, in[:0], peer, 2))
	}
}

func duplex() { exchange(true, true) }

// deep posts depth receives, which are then matched last to first.
func deep() {
	if rank == 1 {
		reqs = reqs[:0]
		for i := range depth {
			reqs = append(reqs, mpi.Irecv(world, in[i*bytes:][:bytes], peer, i))
		}
		must(mpi.Send(world, out[:0], peer, 2))
		must(mpi.WaitAll(reqs...))
		return
	}
	must2(mpi.Recv(world, in[:0], peer, 2))
	for i := depth - 1; i >= 0; i-- {
		must(mpi.Send(world, out[:bytes], peer, i))
	}
}

func ring() {
	must2(mpi.Sendrecv(world, in[:bytes], (rank+size-1)%size, 1, out[:bytes], (rank+1)%size, 1))
}
