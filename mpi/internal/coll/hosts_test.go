package coll

import (
	"fmt"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// crossing returns the messages and bytes that all the ranks send to other hosts
// in one call, whose dst and src have the given lengths.
func crossing(t *testing.T, hosts []int, kind spec.Kind, root, dst, src int) (messages, bytes int) {
	var allMessages, allBytes atomic.Int64
	colltest.Run(t, core.Local{Size: len(hosts), Hosts: hosts}, func(c *core.Comm) {
		engine, me := c.Collective().Engine(), c.Collective().Rank()
		block := min(dst, src)
		switch kind {
		case spec.Alltoall:
			block /= len(hosts)
		case spec.Bcast:
			block = dst
		}
		succeed(onBytes(c, kind, root, dst, src, block).Do())
		traffic := diag.Traffic{To: map[int]diag.Flow{}}
		engine.Locked(func(in ch3.Held) { in.Sent(&traffic) })
		for to, flow := range traffic.To {
			if hosts[to] != hosts[me] {
				allMessages.Add(flow.Messages)
				allBytes.Add(flow.Bytes)
			}
		}
	})
	return int(allMessages.Load()), int(allBytes.Load())
}

func TestOnlyLeadersUseTheNetwork(t *testing.T) {
	const short, long, root = 1 << 10, 2 * splitBcastBytes, 5
	for _, hosts := range [][]int{
		{0, 0, 0, 1, 1, 1, 1, 1}, {0, 0, 0, 1, 2, 2, 3, 3, 3}, // consecutive
		{0, 1, 0, 1, 0, 1, 0, 1}, {0, 1, 2, 3, 3, 2, 1, 0, 0},
	} {
		t.Run(fmt.Sprint(hosts), func(t *testing.T) {
			size, h := len(hosts), slices.Max(hosts)+1
			lg := h / 2 // of 2 and of 4
			expect := func(name string, want int, kind spec.Kind, root, dst, src int) {
				_, bytes := crossing(t, hosts, kind, root, dst, src)
				assert.Equal(t, want, bytes, name)
			}
			messages, _ := crossing(t, hosts, spec.Barrier, spec.Everyone, 0, 0)
			assert.Equal(t, h*lg, messages, "Barrier")
			expect("short Bcast", (h-1)*short, spec.Bcast, root, short, 0)
			expect("long Bcast", (h-1)*long, spec.Bcast, root, long, 0)
			expect("Allgather", (h-1)*size*short, spec.Allgather, spec.Everyone, size*short, short)
			for _, c := range []struct {
				kind                     spec.Kind
				root, dst, src, messages int
			}{
				{spec.Gather, root, size * short, short, h - 1},
				{spec.Scatter, root, short, size * short, h - 1},
				{spec.Alltoall, spec.Everyone, size * short, size * short, h * (h - 1)},
			} {
				messages, _ := crossing(t, hosts, c.kind, c.root, c.dst, c.src)
				assert.Equal(t, c.messages, messages, c.kind.String())
			}
			if slices.IsSorted(hosts) {
				expect("short Reduce", (h-1)*short, spec.Reduce, root, short, short)
				expect("short Allreduce", h*lg*short, spec.Allreduce, spec.Everyone, short, short)
				expect("long Allreduce", 2*(h-1)*long, spec.Allreduce, spec.Everyone, long, long)
				_, bytes := crossing(t, hosts, spec.Reduce, root, long, long)
				assert.LessOrEqual(t, 2*bytes, (2*(h-1)+lg)*long, "long Reduce")
				_, bytes = crossing(t, hosts, spec.ReduceScatter, spec.Everyone, short, size*short)
				assert.LessOrEqual(t, bytes, h*size*short, "ReduceScatter")
			}
		})
	}
}

func TestDupSharesItsHosts(t *testing.T) {
	colltest.Run(t, core.Local{Size: 3, Hosts: []int{0, 1, 0}}, func(world *core.Comm) {
		c, err := Split(world, "Dup", 0, 0)
		succeed(err)
		assert.Same(t, world.Hosts(), c.Hosts())
		assert.Equal(t, []int32{0, 2, 1}, c.Hosts().Order())
	})
}
