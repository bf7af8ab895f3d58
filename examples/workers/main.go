// Command workers finds primes. Rank 0 hands each idle worker a range to search,
// and takes back a list whose length it cannot know beforehand. A range that is
// not back by its deadline goes to another worker.
//
//	go run ./cmd/mpirun -n 4 ./examples/workers
//	go run ./cmd/mpirun -n 4 ./examples/workers -deadline 1s -hang 1h
package main

import (
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/nempi/nempi/mpi"
)

const (
	tagTask = iota
	tagStop
	tagResult
)

// A task is the numbers from From up to To. It holds no pointers, so it travels as it is.
type task struct{ From, To int }

func (t task) String() string { return fmt.Sprintf("from %d to %d", t.From, t.To-1) }

const taskSize = 250_000

func main() {
	limit := flag.Int("below", 3_000_000, "find the primes below this `number`")
	deadline := flag.Duration("deadline", 10*time.Second, "how long a worker has for a task")
	hang := flag.Duration("hang", 0, "have rank 1 hang for this long before its first task")
	flag.Parse()

	mpi.Run(func(world *mpi.Comm) error {
		if world.Rank() == 1 {
			time.Sleep(*hang)
		}
		return run(world, *limit, *deadline, os.Stdout)
	})
}

func run(world *mpi.Comm, limit int, deadline time.Duration, out io.Writer) error {
	if limit < 0 {
		return fmt.Errorf("-below must be at least 0, not %d", limit)
	}
	if deadline <= 0 {
		return fmt.Errorf("-deadline must be more than 0, not %v", deadline)
	}
	if world.Rank() != 0 {
		return worker(world)
	}
	m := newMaster(world, limit, out)
	if err := m.searchAll(deadline); err != nil {
		return err
	}
	fmt.Fprintf(out, "%d primes below %d\n", len(m.primes), limit)
	return m.dismiss(deadline)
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
