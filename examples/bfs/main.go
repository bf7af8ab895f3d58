// Command bfs searches a generated graph breadth first, by active messages, and
// checks the depths against a serial search. Each rank owns some vertices, and
// sends each edge that it follows to the owner of the far end.
//
//	go run ./cmd/mpirun -n 4 ./examples/bfs -vertices 1000000
package main

import (
	"encoding/binary"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/am"
)

const (
	maxVertices, maxDegree = 1 << 27, 1 << 10 // rank 0's check takes about 2 GiB at most
	unreached              = -1

	// batchBytes of vertices travel together, so that a message's cost is shared.
	batchBytes = 4 << 10
)

func main() {
	var g graph
	flag.IntVar(&g.vertices, "vertices", 1_000_000, "vertices in the graph")
	flag.IntVar(&g.degree, "degree", 4, "edges that leave each vertex")
	flag.Parse()
	mpi.Run(func(world *mpi.Comm) error { return run(world, g, os.Stdout) })
}

// A graph's edges follow from a hash, so no rank stores any.
type graph struct{ vertices, degree int }

// neighbour returns where the given edge of v leads.
func (g graph) neighbour(v, edge int) int {
	x := uint64(v*g.degree+edge+1) * 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * 0x9e3779b97f4a7c15
	return int(x >> 32 % uint64(g.vertices))
}

func run(world *mpi.Comm, g graph, out io.Writer) error {
	if g.vertices < 1 || g.vertices > maxVertices {
		return fmt.Errorf("-vertices must be 1 to %d; it is %d", maxVertices, g.vertices)
	}
	if g.degree < 0 || g.degree > maxDegree {
		return fmt.Errorf("-degree must be 0 to %d; it is %d", maxDegree, g.degree)
	}
	own, err := search(world, g)
	if err != nil {
		return err
	}
	var all []int32
	if world.Rank() == 0 {
		all = make([]int32, len(own)*world.Size())
	}
	if err := mpi.Gather(world, all, own, 0); err != nil || world.Rank() != 0 {
		return err
	}
	want, reached := searchSerially(g)
	for v, depth := range want {
		if got := all[v%world.Size()*len(own)+v/world.Size()]; got != depth {
			return fmt.Errorf("vertex %d has depth %d; the serial search found %d", v, got, depth)
		}
	}
	fmt.Fprintf(out, "reached %d of %d vertices, the farthest at depth %d; the serial search agrees\n", reached, g.vertices, slices.Max(want))
	return nil
}

// search returns how far this rank's vertices are from vertex 0. Vertex v
// belongs to rank v%size, at index v/size.
func search(world *mpi.Comm, g graph) ([]int32, error) {
	size := world.Size()
	depths := slices.Repeat([]int32{unreached}, (g.vertices+size-1)/size)
	// The handler appends to found. This goroutine may touch it only between a Quiesce
	// and the next collective, when no message is on its way.
	var found []int
	e, err := am.Open(world, map[string]am.Handler{
		"visit": func(_ *am.Endpoint, m am.Message) {
			for word := range slices.Chunk(m.Payload, 4) {
				if v := int(binary.LittleEndian.Uint32(word)); depths[v/size] == unreached {
					depths[v/size] = int32(binary.LittleEndian.Uint32(m.Header))
					found = append(found, v)
				}
			}
		},
	})
	if err != nil {
		return nil, err
	}
	if world.Rank() == 0 {
		if err := e.Send(0, "visit", make([]byte, 4), make([]byte, 4)); err != nil {
			return nil, err
		}
	}
	for depth := uint32(1); ; depth++ {
		if err := e.Quiesce(); err != nil {
			return nil, err
		}
		frontier := found
		found = nil
		// No rank sends again until all have taken their frontier, and come here.
		more, err := mpi.AllreduceValue(world, len(frontier) > 0, mpi.Any)
		if err != nil {
			return nil, err
		}
		if !more {
			return depths, e.Close()
		}
		if err := expand(e, size, g, frontier, depth); err != nil {
			return nil, err
		}
	}
}

// expand sends the neighbours of the frontier to their owners.
func expand(e *am.Endpoint, size int, g graph, frontier []int, depth uint32) error {
	header, batches := binary.LittleEndian.AppendUint32(nil, depth), make([][]byte, size)
	send := func(owner, atLeast int) error {
		batch := batches[owner]
		if len(batch) < atLeast {
			return nil
		}
		batches[owner] = batch[:0]
		return e.Send(owner, "visit", header, batch)
	}
	for _, v := range frontier {
		for edge := range g.degree {
			w := g.neighbour(v, edge)
			batches[w%size] = binary.LittleEndian.AppendUint32(batches[w%size], uint32(w))
			if err := send(w%size, batchBytes); err != nil {
				return err
			}
		}
	}
	for owner := range size {
		if err := send(owner, 1); err != nil {
			return err
		}
	}
	return nil
}

// searchSerially returns every vertex's depth, and how many were reached.
func searchSerially(g graph) ([]int32, int) {
	depths, queue := slices.Repeat([]int32{unreached}, g.vertices), []int32{0}
	depths[0] = 0
	for i := 0; i < len(queue); i++ {
		for edge := range g.degree {
			if w := g.neighbour(int(queue[i]), edge); depths[w] == unreached {
				depths[w], queue = depths[queue[i]]+1, append(queue, int32(w))
			}
		}
	}
	return depths, len(queue)
}
