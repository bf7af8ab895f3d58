package main

import "github.com/nempi/nempi/mpi/rma"

func init() {
	kinds["put"] = windowed(1, func(w *rma.Window[byte]) { must(w.Put(out[:bytes], 1, 0)) })
	kinds["fetchadd"] = windowed(8, func(w *rma.Window[int64]) { must2(rma.FetchAdd(w, 1, 1, 0)) })
}

// windowed has rank 0 apply op to rank 1's window, whose elements are width bytes long, and flush it.
func windowed[T any](width int, op func(*rma.Window[T])) kind {
	var w *rma.Window[T]
	return kind{
		ops:   1,
		open:  func() { w = must2(rma.Allocate[T](world, bytes/width)) },
		close: func() { must(w.Free()) },
		step: func() {
			if rank == 0 {
				op(w)
				must(w.Flush(1))
			}
		},
	}
}
