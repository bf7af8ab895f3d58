// Command loops is nempi's half of the comparison.
// ../c/loops.c holds the same loops for the other MPIs: change both or neither.
//
//	loops                                              start, pass a barrier and end
//	loops BATCH_NS MEMORY LINE KIND,BYTES,SKEW...      time each point
//
// MEMORY is heap or alloc. LINE is a file of one zeroed page, in which two ranks time a bare
// cache line, or "-". A SKEW moves the two buffers off their pages, by different amounts.
//
// For each batch, rank 0 prints "ns", the number of the point, the nanoseconds in one
// operation, and those of the cache line before and after the batch.
package main

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/nempi/nempi/mpi"
)

const (
	batches    = 9
	controlTag = 30000 // no loop uses it
	cacheLine  = 64
	page       = 4096
)

// The loops share these, as their twins in C do.
var (
	world                   *mpi.Comm
	rank, size, peer, bytes int
	out, in                 []byte
	stamp                   byte // changes from step to step, on all ranks alike
)

// A loop is one kind, set up for the current size.
type loop struct {
	step  func()
	ops   int    // operations in one step
	close func() // optional
}

// A kind makes its loop once the buffers exist.
type kind struct {
	open  func() loop
	parts int // each buffer holds so many times the size; 0 for one part a rank
}

// plain is a kind that needs no setting up.
func plain(step func(), ops int) func() loop {
	return func() loop { return loop{step: step, ops: ops} }
}

var kinds = map[string]kind{
	"pingpong": {open: plain(pingpong, 2)},
	"wildcard": {open: plain(wildcard, 2)},
	"ssend":    {open: plain(ssend, 2)},
	"unsized":  {open: plain(unsized, 2)},
	"fresh":    {open: plain(fresh, 2)},
	"give":     {open: give},
	"halo":     {open: plain(halo, 1), parts: sides},
	"planned":  {open: planned, parts: sides},
	"stream":   {open: windowed(stream)},
	"duplex":   {open: windowed(duplex)},
	"deep":     {open: plain(deep, depth), parts: depth},
	"waitany":  {open: plain(waitany, workers), parts: depth},
	"ring":     {open: plain(ring, 1)},
	"column":   {open: strided(1)},
	"blocks":   {open: strided(8)},

	"barrier":       {open: plain(barrier, 1)},
	"allreduce":     {open: plain(allreduce, 1)},
	"iallreduce":    {open: plain(iallreduce, 1)},
	"bcast":         {open: plain(bcast, 1)},
	"reduce":        {open: plain(reduce, 1)},
	"gather":        {open: plain(gather, 1)},
	"allgather":     {open: plain(allgather, 1)},
	"alltoall":      {open: plain(alltoall, 1)},
	"alltoallv":     {open: alltoallv},
	"reducescatter": {open: plain(reducescatter, 1)},
	"split":         {open: plain(split, 1)},

	"put":        {open: put},
	"get":        {open: get},
	"getcreated": {open: getcreated},
	"fetchadd":   {open: fetchadd},
	"accumulate": {open: accumulate},
}

func main() {
	mpi.Run(func(c *mpi.Comm) error {
		world, rank, size, peer = c, c.Rank(), c.Size(), c.Rank()^1
		if len(os.Args) > 1 {
			if err := timePoints(os.Args[1:]); err != nil {
				return err
			}
		}
		return c.Barrier()
	})
}

func timePoints(args []string) error {
	batchNS, err := strconv.Atoi(args[0])
	if err != nil || len(args) < 4 || args[1] != "heap" && args[1] != "alloc" {
		return errors.New("usage: loops BATCH_NS heap|alloc LINE KIND,BYTES,SKEW [KIND,BYTES,SKEW ...]")
	}
	if args[2] != "-" {
		if ball, err = mapWord(args[2]); err != nil {
			return err
		}
	}
	for number, point := range args[3:] {
		name, numbers, _ := strings.Cut(point, ",")
		k, known := kinds[name]
		var skew int
		if _, err := fmt.Sscanf(numbers, "%d,%d", &bytes, &skew); err != nil || !known || bytes < 0 || skew < 0 || 3*skew > page {
			return fmt.Errorf("bad point %q", point)
		}
		room := bytes*max(k.parts, size) + page
		outPages, freeOut := buffer(room, args[1] == "alloc")
		inPages, freeIn := buffer(room, args[1] == "alloc")
		out, in = outPages[skew:], inPages[3*skew:]
		runtime.GC() // or the last point's buffers would be collected during a batch
		l := k.open()
		measure(l, number, time.Duration(batchNS))
		if l.close != nil {
			l.close()
		}
		freeOut()
		freeIn()
	}
	return nil
}

// buffer returns n bytes that start on a page, all written.
func buffer(n int, alloc bool) (buf []byte, free func()) {
	var whole []byte
	if alloc {
		whole, free = must2(mpi.Alloc[byte](world, n+page)), func() { must(mpi.Release(world, whole)) }
	} else {
		whole, free = make([]byte, n+page), func() {}
	}
	for i := range whole {
		whole[i] = 0x3f // eight of these make a double that is not subnormal
	}
	return fromPageStart(whole)[:n], free
}

// measure doubles a batch until it lasts long enough, and then times several.
func measure(l loop, number int, least time.Duration) {
	n := 1
	batch(l, 2)
	// Twice, so that one stalled batch cannot end the calibration early.
	for batch(l, n) < least || batch(l, n) < least { //nolint:staticcheck // each call times a new batch
		n *= 2
	}
	times, lines := [batches]time.Duration{}, [batches + 1]float64{timeLine()}
	for i := range times {
		times[i] = batch(l, n)
		lines[i+1] = timeLine()
	}
	for i := 0; rank == 0 && i < batches; i++ {
		fmt.Printf("ns %d %.2f %.0f %.0f\n", number, float64(times[i])/float64(n*l.ops), lines[i], lines[i+1])
	}
}

// batch runs n steps and returns rank 0's time for them to every rank.
func batch(l loop, n int) time.Duration {
	must(world.Barrier())
	start := time.Now()
	for range n {
		l.step()
	}
	must(world.Barrier())
	t := []time.Duration{time.Since(start)}
	for r := 1; rank == 0 && r < size; r++ {
		must(mpi.Send(world, t, r, controlTag))
	}
	if rank != 0 {
		must2(mpi.Recv(world, t, 0, controlTag))
	}
	return t[0]
}

// must ends the job at an error, as the default handler does in C.
func must(err error) {
	if err != nil {
		panic(err)
	}
}

func must2[T any](v T, err error) T {
	must(err)
	return v
}
