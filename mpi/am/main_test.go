package am_test

import (
	"bytes"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/am"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/tests/jobtest"
)

var (
	must      = jobtest.Must
	mustFail  = jobtest.MustFail
	mustMatch = jobtest.MustMatch
)

// noise is made once, since the race detector makes a loop over bytes far slower than a copy.
var noise = func() []byte {
	b := make([]byte, 320<<10)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}()

// pattern returns n bytes that differ from those of any other seed.
func pattern(n, seed int) []byte { return bytes.Clone(noise[seed:][:n]) }

// scaled cuts a count of repetitions under the race detector, which slows each far more.
func scaled(count int) int {
	if jobtest.Race() {
		return count / 3
	}
	return count
}

type handlers = map[string]am.Handler

func TestMain(m *testing.M) {
	if rounds := os.Getenv(roundTripsVariable); rounds != "" {
		mpi.Run(func(c *mpi.Comm) error { return timeRoundTrips(c, rounds) })
		return
	}
	jobtest.Main(m)
}

// inProcess runs a job of goroutines, which must warn of nothing and leave none behind.
func inProcess(t *testing.T, l core.Local, f func(c *mpi.Comm) error) error {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	var warnings bytes.Buffer
	l.Warnings = &warnings
	err := l.Run(func(c *core.Comm) error { return f((*mpi.Comm)(c)) })
	require.Empty(t, warnings.String())
	return err
}

// everywhere runs f on n ranks over each transport, as goroutines and as processes.
func everywhere(t *testing.T, n int, f func(c *mpi.Comm) error) {
	pairs := make([]int, n)
	for rank := range pairs {
		pairs[rank] = rank / 2
	}
	for name, l := range map[string]core.Local{
		"one host": {Size: n},
		"tcp":      {Size: n, Settings: job.Settings{TCPOnly: true}},
		"mixed":    {Size: n, Hosts: pairs},
		"checked":  {Size: n, Settings: job.Settings{Check: true}},
	} {
		if !jobtest.IsRank() {
			t.Run(name, func(t *testing.T) { require.NoError(t, inProcess(t, l, f)) })
		}
	}
	t.Run("processes", func(t *testing.T) { jobtest.Job{Ranks: n}.Run(t, f) })
	t.Run("tcp processes", func(t *testing.T) { jobtest.Job{Ranks: n, Env: []string{"NEMPI_TRANSPORT=tcp"}}.Run(t, f) })
}

// open returns once every rank has its endpoint.
func open(c *mpi.Comm, h handlers) *am.Endpoint {
	e, err := am.Open(c, h)
	must.NoError(err)
	must.NoError(c.Barrier())
	return e
}

func ignore(*am.Endpoint, am.Message) {}

func all[T any](s []T) mpi.View { return mpi.Strided(s, 1, len(s), len(s)) }

func errOf(_ mpi.Status, err error) error { return err }
