//go:build race

package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

var touched int

// A job of one rank has no other goroutine to do the copying.
func TestTouchingABufferInFlightIsARace(t *testing.T) {
	receive := func(c *mpi.Comm, buf []int) mpi.Request { return mpi.Irecv(c, buf, 0, 0) }
	column := func(c *mpi.Comm, buf []int) mpi.Request { return mpi.IrecvView(c, mpi.Strided(buf, 4, 1, 2), 0, 0) }
	send := func(c *mpi.Comm, buf []int) mpi.Request { return mpi.Isend(c, buf, 0, 1) }
	read, write := func(buf []int) { touched = buf[2] }, func(buf []int) { buf[2] = 1 }
	for name, test := range map[string]struct {
		start func(c *mpi.Comm, buf []int) mpi.Request
		touch func(buf []int)
		want  string
	}{
		"read Irecv":  {receive, read, "receiveInFlight"},
		"write Irecv": {receive, write, "receiveInFlight"},
		"read view":   {column, read, "receiveInFlight"},
		"write Isend": {send, write, "sendInFlight"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result := diagnose(t, jobtest.Job{Ranks: 1}, "", func(c *mpi.Comm) error {
				buf := make([]int, 8)
				r := test.start(c, buf)
				ok(0, mpi.Send(c, make([]int, 4), 0, 0))
				test.touch(buf)
				ok(r.Wait())
				return nil
			})
			require.Equal(t, 66, result.Status)
			require.Contains(t, result.Stderr, "DATA RACE")
			require.Contains(t, result.Stderr, test.want)
		})
	}
}

func TestAProperProgramHasNoRace(t *testing.T) {
	t.Parallel()
	jobtest.Job{Ranks: 2}.Run(t, properUse)
}
