package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/nempi/nempi/mpi"
)

// A master knows who has which task. A worker has at most one, so an answer's sender says which it is for.
type master struct {
	world *mpi.Comm
	out   io.Writer

	next, limit int           // the numbers from next up to limit are in no task yet
	again       []task        // tasks to hand out again, since their workers are late
	open        map[task]bool // tasks that have been handed out, and not yet counted

	holds map[int]task      // by worker, until it answers
	due   map[int]time.Time // by worker, until it answers or is late

	primes []int // in the order in which they came back
}

func newMaster(world *mpi.Comm, limit int, out io.Writer) *master {
	return &master{world: world, out: out, limit: limit, open: map[task]bool{}, holds: map[int]task{}, due: map[int]time.Time{}}
}

// searchAll finds all the primes, even if every worker hangs.
func (m *master) searchAll(deadline time.Duration) error {
	for m.next < m.limit || len(m.open) > 0 {
		if err := m.assign(deadline); err != nil {
			return err
		}
		step := m.awaitAnswer
		if len(m.due) == 0 {
			step = m.workAlone
		}
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// take returns a task that needs a worker, if there is one.
func (m *master) take() (t task, ok bool) {
	for len(m.again) > 0 {
		t, m.again = m.again[0], m.again[1:]
		if m.open[t] { // else its late worker has answered after all
			return t, true
		}
	}
	if m.next == m.limit {
		return task{}, false
	}
	t = task{m.next, m.next + min(taskSize, m.limit-m.next)}
	m.next, m.open[t] = t.To, true
	return t, true
}

// assign gives tasks to idle workers.
func (m *master) assign(deadline time.Duration) error {
	for rank := 1; rank < m.world.Size(); rank++ {
		if _, busy := m.holds[rank]; busy {
			continue
		}
		t, ok := m.take()
		if !ok {
			break
		}
		m.holds[rank], m.due[rank] = t, time.Now().Add(deadline)
		if err := mpi.SendValue(m.world, t, rank, tagTask); err != nil {
			return err
		}
	}
	return nil
}

// awaitAnswer waits until the earliest deadline, and then takes that task back.
func (m *master) awaitAnswer() error {
	first := slices.MinFunc(slices.Collect(maps.Keys(m.due)), func(a, b int) int { return m.due[a].Compare(m.due[b]) })
	ctx, cancel := context.WithDeadline(context.Background(), m.due[first])
	defer cancel()
	err := m.receive(ctx)
	if !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	// The receive has consumed nothing, so an answer that is on its way is not lost.
	fmt.Fprintf(m.out, "rank %d is late with the task %v\n", first, m.holds[first])
	m.again = append(m.again, m.holds[first])
	delete(m.due, first)
	return nil
}

// workAlone does a task on rank 0, when every worker is late or there is none.
func (m *master) workAlone() error {
	if answered, _, err := m.world.Iprobe(mpi.AnySource, tagResult); err != nil {
		return err
	} else if answered {
		return m.receive(context.Background())
	}
	if t, ok := m.take(); ok {
		m.count(t, search(t))
	}
	return nil
}

// receive takes one answer, and its worker is idle again. Only the first answer to a task counts.
func (m *master) receive(ctx context.Context) error {
	found, status, err := mpi.RecvAppend[int](m.world.WithContext(ctx), nil, mpi.AnySource, tagResult)
	if err != nil {
		return err
	}
	rank, t := status.Source, m.holds[status.Source]
	delete(m.holds, rank)
	delete(m.due, rank)
	if m.open[t] {
		fmt.Fprintf(m.out, "rank %d found %d primes %v\n", rank, len(found), t)
		m.count(t, found)
	} else {
		fmt.Fprintf(m.out, "rank %d answered the task %v, which is counted already\n", rank, t)
	}
	return nil
}

func (m *master) count(t task, found []int) {
	m.primes = append(m.primes, found...)
	delete(m.open, t)
}

// dismiss stops the workers, once the late ones have answered. If one hangs for longer
// than patience it returns an error, which ends the job: Finalize would wait for that rank.
func (m *master) dismiss(patience time.Duration) error {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	for len(m.holds) > 0 {
		if err := m.receive(ctx); errors.Is(err, context.DeadlineExceeded) {
			return fmt.Errorf("the count is complete, but there is no answer from ranks %v, so the job is ended", slices.Sorted(maps.Keys(m.holds)))
		} else if err != nil {
			return err
		}
	}
	for rank := 1; rank < m.world.Size(); rank++ {
		if err := mpi.SendValue(m.world, task{}, rank, tagStop); err != nil {
			return err
		}
	}
	return nil
}
