// Command workers finds primes. Rank 0 hands each idle worker a range to search,
// and takes back a list whose length it cannot know beforehand.
//
//	go run ./cmd/mpirun -n 4 ./examples/workers
package main

import (
	"flag"
	"fmt"
	"io"
	"os"

	"github.com/nempi/nempi/mpi"
)

const (
	tagTask = iota
	tagStop
	tagResult
)

// A task is the numbers from From up to To. It holds no pointers, so it travels as it is.
type task struct{ From, To int }

const taskSize = 250_000

func main() {
	limit := flag.Int("below", 3_000_000, "find the primes below this `number`")
	flag.Parse()

	mpi.Run(func(world *mpi.Comm) error { return run(world, *limit, os.Stdout) })
}

func run(world *mpi.Comm, limit int, out io.Writer) error {
	if world.Rank() != 0 {
		return worker(world)
	}
	if limit < 0 {
		return fmt.Errorf("-below must be at least 0, not %d", limit)
	}
	primes, err := master(world, limit, out)
	if err == nil {
		fmt.Fprintf(out, "%d primes below %d\n", len(primes), limit)
	}
	return err
}

// master returns the primes below limit, in the order in which they came back.
func master(world *mpi.Comm, limit int, out io.Writer) ([]int, error) {
	if world.Size() == 1 { // nobody to hand work to
		return search(task{0, limit}), nil
	}

	next, busy := 0, map[int]task{}
	assign := func(rank int) error {
		if next == limit {
			delete(busy, rank)
			return mpi.SendValue(world, task{}, rank, tagStop)
		}
		t := task{next, next + min(taskSize, limit-next)}
		next, busy[rank] = t.To, t
		return mpi.SendValue(world, t, rank, tagTask)
	}
	for rank := 1; rank < world.Size(); rank++ {
		if err := assign(rank); err != nil {
			return nil, err
		}
	}

	var primes []int
	for len(busy) > 0 {
		more, status, err := mpi.RecvAppend(world, primes, mpi.AnySource, tagResult)
		if err != nil {
			return nil, err
		}
		primes = more
		t := busy[status.Source]
		fmt.Fprintf(out, "rank %d found %d primes from %d to %d\n", status.Source, status.Count, t.From, t.To-1)
		if err := assign(status.Source); err != nil {
			return nil, err
		}
	}
	return primes, nil
}

func worker(world *mpi.Comm) error {
	for {
		t, status, err := mpi.RecvValue[task](world, 0, mpi.AnyTag)
		if err != nil || status.Tag == tagStop {
			return err
		}
		if err := mpi.Send(world, search(t), 0, tagResult); err != nil {
			return err
		}
	}
}

func search(t task) []int {
	var primes []int
	for n := max(t.From, 2); n < t.To; n++ {
		d := 2
		for d*d <= n && n%d != 0 {
			d++
		}
		if d*d > n {
			primes = append(primes, n)
		}
	}
	return primes
}
