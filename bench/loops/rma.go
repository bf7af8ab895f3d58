package main

import "github.com/nempi/nempi/mpi/rma"

func put() loop {
	w := must2(rma.Allocate[byte](world, bytes))
	return flushed(w, func() { must(w.Put(out[:bytes], 1, 0)) })
}

func get() loop        { return getFrom(must2(rma.Allocate[byte](world, bytes))) }
func getcreated() loop { return getFrom(must2(rma.Create(world, out[:bytes]))) }

func getFrom(w *rma.Window[byte]) loop {
	return flushed(w, func() { must(w.Get(in[:bytes], 1, 0)) })
}

func fetchadd() loop {
	w := must2(rma.Allocate[int64](world, bytes/8))
	return flushed(w, func() { must2(rma.FetchAdd(w, 1, 1, 0)) })
}

func accumulate() loop {
	w := must2(rma.Allocate[float64](world, bytes/8))
	return flushed(w, func() { must(rma.Accumulate(w, doubles(out[:bytes]), rma.Add, 1, 0)) })
}

// flushed has rank 0 apply op to rank 1's part of w, and flush it.
func flushed[T any](w *rma.Window[T], op func()) loop {
	return loop{
		ops:   1,
		close: func() { must(w.Free()) },
		step: func() {
			if rank == 0 {
				op()
				must(w.Flush(1))
			}
		},
	}
}
