package main

import "github.com/nempi/nempi/mpi"

var reqs = make([]mpi.Request, 0, depth)

func init() {
	kinds["pingpong"] = kind{step: pingpong, ops: 2}
	kinds["fresh"] = kind{step: fresh, ops: 2}
	kinds["stream"] = kind{step: stream, ops: maxWindow}
	kinds["duplex"] = kind{step: func() { exchange(true, true) }, ops: maxWindow}
	kinds["deep"] = kind{step: deep, ops: depth}
	kinds["ring"] = kind{step: ring, ops: 1}
	kinds["barrier"] = kind{step: func() { must(world.Barrier()) }, ops: 1}
}

func pingpong() {
	if rank == 0 {
		must(mpi.Send(world, out[:bytes], peer, 1))
	}
	must2(mpi.Recv(world, in[:bytes], peer, 1))
	if rank == 1 {
		must(mpi.Send(world, out[:bytes], peer, 1))
	}
}

// fresh does as an application does: every cache line is written before the send and read after the receive.
func fresh() {
	stamp++
	s, src, dst := stamp, out[:bytes], in[:bytes]
	for from := range 2 {
		if rank == from {
			for i := 0; i < len(src); i += line {
				src[i] = s
			}
			must(mpi.Send(world, src, peer, 1))
			continue
		}
		must2(mpi.Recv(world, dst, peer, 1))
		var wrong byte
		for i := 0; i < len(dst); i += line {
			wrong |= dst[i] ^ s
		}
		if wrong != 0 {
			panic("loops: wrong data")
		}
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
