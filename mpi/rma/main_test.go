package rma_test

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/mpi"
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
	create bool
}

func value[T any](v T, err error) T {
	must.NoError(err)
	return v
}

func open[T any](r rank, n int) *rma.Window[T] {
	if r.create {
		return value(rma.Create(r.Comm, make([]T, n)))
	}
	return value(rma.Allocate[T](r.Comm, n))
}

func (r rank) barrier()       { must.NoError(r.Barrier()) }
func (r rank) next() int      { return (r.Rank() + 1) % r.Size() }
func (r rank) previous() int  { return (r.Rank() + r.Size() - 1) % r.Size() }
func (r rank) signal(to int)  { must.NoError(mpi.Send[byte](r.Comm, nil, to, 0)) }
func (r rank) await(from int) { value(mpi.Recv[byte](r.Comm, nil, from, 0)) }

// inProcess runs f as three goroutine ranks, in every way that a part can be
// reached. On mixed hosts rank 1 is rank 0's neighbour, and rank 2 is remote.
func inProcess(t *testing.T, f func(r rank)) {
	for name, way := range map[string]struct {
		core.Local
		create bool
	}{
		"allocate": {},
		"create":   {create: true},
		"checked":  {core.Local{Settings: job.Settings{Check: true}}, true},
		"tcp":      {Local: core.Local{Settings: job.Settings{TCPOnly: true}}},
		"mixed":    {Local: core.Local{Hosts: []int{0, 0, 1}}},
	} {
		t.Run(name, func(t *testing.T) {
			defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
			var warnings bytes.Buffer
			way.Size, way.Warnings = 3, &warnings
			require.NoError(t, way.Run(func(c *core.Comm) error {
				f(rank{(*mpi.Comm)(c), way.create})
				return nil
			}))
			require.Empty(t, warnings.String())
		})
	}
}

// everywhere is inProcess, and then the same with real processes.
func everywhere(t *testing.T, f func(r rank)) {
	inProcess(t, f)
	for name, env := range map[string][]string{"processes": nil, "processes-create": nil, "processes-tcp": {"NEMPI_TRANSPORT=tcp"}} {
		t.Run(name, func(t *testing.T) {
			jobtest.Job{Ranks: 3, Env: env}.Run(t, func(c *mpi.Comm) error {
				f(rank{c, name == "processes-create"})
				return nil
			})
		})
	}
}
