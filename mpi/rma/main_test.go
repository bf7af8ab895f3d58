package rma_test

import (
	"runtime"
	"testing"

	"go.uber.org/goleak"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/rma"
	"github.com/nempi/nempi/tests/jobtest"
)

var must = jobtest.Must

func TestMain(m *testing.M) { jobtest.Main(m) }

// scaled cuts a count of repetitions under the race detector, which slows each far more.
func scaled(count int) int {
	if jobtest.Race() {
		return count / 10
	}
	return count
}

// A rank is what a test's function gets: its communicator, and how to make windows.
type rank struct {
	*mpi.Comm
	memory memory
}

// A memory is what a test's windows are made of.
type memory int

const (
	allocated memory = iota
	created
	partlyShared // by Create: on rank 1 of a plain slice, and on the others of a part of one from Alloc
)

func value[T any](v T, err error) T {
	must.NoError(err)
	return v
}

func open[T any](r rank, n int) *rma.Window[T] {
	switch {
	case r.memory == allocated:
		return value(rma.Allocate[T](r.Comm, n))
	case r.memory == created || r.Rank() == 1:
		return value(rma.Create(r.Comm, make([]T, n)))
	}
	return value(rma.Create(r.Comm, value(mpi.Alloc[T](r.Comm, n+2))[1:n+1]))
}

// scaled cuts a count further where operations are requests, each a hundred times as slow as one in place.
func (r rank) scaled(count int) int {
	if r.memory != allocated || len((*core.Comm)(r.Comm).World().Place().Neighbours) < r.Size() {
		count /= 5
	}
	return max(scaled(count), 2)
}

func (r rank) barrier()       { must.NoError(r.Barrier()) }
func (r rank) next() int      { return (r.Rank() + 1) % r.Size() }
func (r rank) previous() int  { return (r.Rank() + r.Size() - 1) % r.Size() }
func (r rank) signal(to int)  { jobtest.Signal(r.Comm, to) }
func (r rank) await(from int) { jobtest.Await(r.Comm, from) }

// inProcess runs f as three goroutine ranks, in every way that a part can be
// reached. On mixed hosts rank 1 is rank 0's neighbour, and rank 2 is remote.
func inProcess(t *testing.T, f func(r rank)) {
	for name, way := range map[string]struct {
		core.Local
		memory memory
	}{
		"allocate": {},
		"create":   {memory: created},
		"shared":   {memory: partlyShared},
		"checked":  {core.Local{Settings: job.Settings{Check: true}}, created},
		"tcp":      {Local: core.Local{Settings: job.Settings{TCPOnly: true}}},
		"mixed":    {Local: core.Local{Hosts: []int{0, 0, 1}}},
	} {
		t.Run(name, func(t *testing.T) {
			defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
			way.Size = 3
			colltest.Run(t, way.Local, func(c *core.Comm) { f(rank{(*mpi.Comm)(c), way.memory}) })
		})
	}
}

// everywhere is inProcess, and then the same with real processes.
func everywhere(t *testing.T, f func(r rank)) {
	inProcess(t, f)
	for name, way := range map[string]struct {
		env    []string
		memory memory
	}{
		"processes":        {},
		"processes-create": {memory: created},
		"processes-shared": {memory: partlyShared},
		"processes-tcp":    {env: []string{"NEMPI_TRANSPORT=tcp"}},
	} {
		t.Run(name, func(t *testing.T) {
			jobtest.Job{Ranks: 3, Env: way.env}.Run(t, func(c *mpi.Comm) error {
				f(rank{c, way.memory})
				return nil
			})
		})
	}
}

// untilBlocked returns once n goroutines of this rank wait in the engine, and so have made their requests.
func (r rank) untilBlocked(n int) {
	for blocked := 0; blocked < n; runtime.Gosched() {
		r.engine().Locked(func(in ch3.Held) { blocked = len(in.Loop().Blocked()) })
	}
}

func (r rank) engine() *ch3.Engine { return (*core.Comm)(r.Comm).PointToPoint().Engine() }
