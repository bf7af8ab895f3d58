// Command loops is nempi's half of the comparison. It prints nanoseconds per operation.
// ../c/loops.c holds the same loops for the other MPIs: change both or neither.
//
//	loops                              start, pass a barrier and end
//	loops KIND BYTES                   time one row
//	loops sweep KIND,BYTES,SKEW...     time each point briefly
package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"github.com/nempi/nempi/mpi"
)

const (
	maxWindow = 64    // messages in flight in stream and duplex
	depth     = 10000 // receives posted in deep
	control   = 30000 // a tag that no loop uses
	batches   = 5
	line      = 64
	page      = 4096
	batchNS   = 20e6
)

var (
	world                   *mpi.Comm
	rank, size, peer, bytes int
	out, in                 []byte
	stamp                   byte
	window                  = maxWindow
)

type kind struct {
	step        func()
	ops         int    // operations in one step
	open, close func() // optional
}

// kinds is filled by one file for each family.
var kinds = map[string]kind{}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func must2[T any](v T, err error) T {
	must(err)
	return v
}

// batch runs n steps and returns rank 0's time for them to every rank.
func batch(k kind, n int) float64 {
	must(world.Barrier())
	start := time.Now()
	for range n {
		k.step()
	}
	must(world.Barrier())
	t := []float64{float64(time.Since(start))}
	for r := 1; rank == 0 && r < size; r++ {
		must(mpi.Send(world, t, r, control))
	}
	if rank != 0 {
		must2(mpi.Recv(world, t, 0, control))
	}
	return t[0]
}

func measure(k kind) float64 {
	n := 1
	batch(k, 2)
	// Twice, so that one stalled batch cannot end the calibration early.
	for batch(k, n) < batchNS || batch(k, n) < batchNS { //nolint:staticcheck // each call times a new batch
		n *= 2
	}
	t := make([]float64, batches)
	for i := range t {
		t[i] = batch(k, n)
	}
	slices.Sort(t)
	return t[batches/2] / float64(n*k.ops)
}

func main() {
	mpi.Run(func(c *mpi.Comm) error {
		world, rank, size, peer = c, c.Rank(), c.Size(), c.Rank()^1
		if len(os.Args) > 1 && os.Args[1] == "sweep" {
			return sweep(os.Args[2:])
		}
		if len(os.Args) != 3 {
			return c.Barrier()
		}
		k, ok := kinds[os.Args[1]]
		if !ok {
			return fmt.Errorf("no kind %q", os.Args[1])
		}
		bytes = must2(strconv.Atoi(os.Args[2]))
		room := bytes*size + page
		if os.Args[1] == "deep" {
			room = bytes*depth + page
		}
		out, in = aligned(room), aligned(room)
		if k.open != nil {
			k.open()
		}
		ns := measure(k)
		if rank == 0 {
			fmt.Printf("ns %.1f\n", ns)
		}
		if k.close != nil {
			k.close()
		}
		return c.Barrier()
	})
}
