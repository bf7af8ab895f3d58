package shmcoll_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/core"
)

// BenchmarkLoans times calls on a src of 1 MiB, ordinary and allocated, which is left as it is or rewritten before each.
func BenchmarkLoans(b *testing.B) {
	const n = 1 << 17
	for _, call := range []struct {
		name string
		run  func(c *mpi.Comm, dst, src []float64) error
	}{
		{"Allreduce", func(c *mpi.Comm, dst, src []float64) error { return mpi.Allreduce(c, dst, src, mpi.Sum) }},
		{"Reduce", func(c *mpi.Comm, dst, src []float64) error { return mpi.Reduce(c, dst, src, mpi.Sum, 0) }},
		{"ReduceScatterBlock", func(c *mpi.Comm, dst, src []float64) error {
			return mpi.ReduceScatterBlock(c, dst[:n/c.Size()], src, mpi.Sum)
		}},
		{"Bcast", func(c *mpi.Comm, _, src []float64) error { return mpi.Bcast(c, src, 0) }},
	} {
		for _, size := range []int{2, 8} {
			for _, data := range []string{"unchanged", "rewritten"} {
				for _, memory := range []string{"ordinary", "allocated"} {
					b.Run(fmt.Sprintf("%s/%d/%s/%s", call.name, size, data, memory), func(b *testing.B) {
						require.NoError(b, core.Local{Size: size}.Run(func(world *core.Comm) error {
							c, dst, src := (*mpi.Comm)(world), make([]float64, n), make([]float64, n)
							if memory == "allocated" {
								src = allocate(c, src)
							}
							must.NoError(c.Barrier())
							if c.Rank() == 0 {
								b.ResetTimer()
							}
							for i := range b.N {
								if i == 0 || data == "rewritten" && (call.name != "Bcast" || c.Rank() == 0) {
									clear(src)
								}
								must.NoError(call.run(c, dst, src))
							}
							if must.NoError(c.Barrier()); c.Rank() == 0 {
								b.StopTimer()
							}
							return nil
						}))
					})
				}
			}
		}
	}
}
