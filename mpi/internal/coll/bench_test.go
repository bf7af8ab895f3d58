package coll

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// BenchmarkLeaders sets leaderBlock and leaderBytes. It times each call through
// leaders and directly, on two hosts of four ranks that talk by TCP over loopback.
func BenchmarkLeaders(b *testing.B) {
	hosts := []int{0, 0, 0, 0, 1, 1, 1, 1}
	for _, kind := range []spec.Kind{spec.Gather, spec.Scatter, spec.Alltoall} {
		for block := 64; block <= 256<<10; block *= 4 {
			for _, leaders := range []bool{true, false} {
				b.Run(fmt.Sprintf("%v/%d/leaders=%v", kind, block, leaders), func(b *testing.B) {
					require.NoError(b, core.Local{Size: len(hosts), Hosts: hosts}.Run(func(c *core.Comm) error {
						dst, src := make([]byte, len(hosts)*block), make([]byte, len(hosts)*block)
						for i := range b.N {
							succeed(moving(c, kind, dst, src, i%len(hosts), leaders).do())
						}
						return nil
					}))
				})
			}
		}
	}
}

// moving plans a call whose dst and src have a block for each rank, of which it uses what its kind does.
func moving(c *core.Comm, kind spec.Kind, dst, src []byte, root int, leaders bool) *Run {
	x := New(c, "Move", kind, layout.Byte)
	r := x.round()
	block, atRoot := len(dst)/r.size, 0
	if r.me == root {
		atRoot = len(dst)
	}
	x.Dst.Mem, x.Dst.Block, x.Src.Mem, x.Src.Block = dst, block, src, block
	switch {
	case !leaders:
		r.moveDirectly(kind, &x.Dst, &x.Src, root, 0)
	case kind == spec.Gather:
		r.gatherByHosts(dst[:atRoot], src[:block], root)
	case kind == spec.Scatter:
		r.scatterByHosts(dst[:block], src[:atRoot], root)
	default:
		r.alltoallByHosts(dst, src)
	}
	return x
}
