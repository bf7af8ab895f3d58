package rma_test

import (
	"testing"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpitest"
	"github.com/nempi/nempi/mpi/rma"
)

// BenchmarkInPlace times an operation on one word, or on a thousand, and a Flush.
func BenchmarkInPlace(b *testing.B) {
	word, many := []int64{1}, make([]int64, 1000)
	for name, op := range map[string]func(*rma.Window[int64]) error{
		"Put":        func(w *rma.Window[int64]) error { return w.Put(word, 0, 0) },
		"Get":        func(w *rma.Window[int64]) error { return w.Get(word, 0, 0) },
		"FetchAdd":   func(w *rma.Window[int64]) error { return second(rma.FetchAdd(w, 1, 0, 0)) },
		"Accumulate": func(w *rma.Window[int64]) error { return rma.Accumulate(w, many, rma.Add, 0, 0) },
	} {
		b.Run(name, func(b *testing.B) {
			mpitest.Run(b, 1, func(c *mpi.Comm) error {
				w := open[int64](rank{Comm: c}, len(many))
				for b.Loop() {
					if op(w) != nil || w.Flush(0) != nil {
						b.FailNow()
					}
				}
				return w.Free()
			})
		})
	}
}
