// Command mixed is a Go master with Python workers. They look for the number that
// takes the most steps to reach 1, where a step halves an even number, and takes an
// odd n to 3n+1. Rank 0 hands each idle worker a range to search.
//
// The master is plain Go. The workers' mpi4py runs on nempi's C library:
//
//	mpi/libmpi/build
//	go run ./cmd/mpirun -n 1 ./examples/mixed : -n 3 -x LD_PRELOAD=$PWD/libmpi.so.12 python examples/mixed/worker.py
package main

import (
	"errors"
	"flag"
	"fmt"

	"github.com/nempi/nempi/mpi"
)

// worker.py has the same tags, and sees each struct as an array of two 64-bit integers.
const (
	tagTask = iota
	tagStop
	tagResult
)

// A task is the numbers from From up to To.
type task struct{ From, To int64 }

// A record is the lowest of the starts that take the most steps.
type record struct{ Start, Steps int64 }

const taskSize = 10_000

func main() {
	limit := flag.Int64("below", 300_000, "try the starts below this `number`")
	flag.Parse()
	mpi.Run(func(world *mpi.Comm) error {
		best, err := search(world, *limit)
		if err == nil {
			fmt.Printf("%d takes %d steps, the most of any start below %d\n", best.Start, best.Steps, *limit)
		}
		return err
	})
}

func search(world *mpi.Comm, limit int64) (record, error) {
	best, next, busy := record{Start: 1}, int64(1), 0
	switch {
	case limit < 2:
		return best, fmt.Errorf("-below must be at least 2, not %d", limit)
	case world.Size() == 1:
		return best, errors.New("there are no workers: start worker.py as the other ranks")
	case world.Rank() != 0:
		return best, errors.New("the master must be rank 0 alone: start worker.py as the other ranks")
	}
	// employ gives a worker the next task, or dismisses it if none is left.
	employ := func(worker int) error {
		if next == limit {
			return mpi.Send[task](world, nil, worker, tagStop)
		}
		t := task{next, next + min(taskSize, limit-next)}
		next = t.To
		busy++
		return mpi.SendValue(world, t, worker, tagTask)
	}
	for worker := 1; worker < world.Size(); worker++ {
		if err := employ(worker); err != nil {
			return best, err
		}
	}
	for ; busy > 0; busy-- {
		found, status, err := mpi.RecvValue[record](world, mpi.AnySource, tagResult)
		if err != nil {
			return best, err
		}
		if found.Steps > best.Steps || found.Steps == best.Steps && found.Start < best.Start {
			best = found
		}
		if err := employ(status.Source); err != nil {
			return best, err
		}
	}
	return best, nil
}
