package tests

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

// pastDeadlock is longer than the 1.5 s or so that -check takes to be sure of a deadlock.
const pastDeadlock = 2500 * time.Millisecond

func sendThenReceive(c *mpi.Comm, size int) error {
	ok(0, mpi.Send(c, make([]byte, size), 1-c.Rank(), 0))
	_, err := mpi.Recv(c, make([]byte, size), 1-c.Rank(), 0)
	return err
}

func TestCheckFindsMisuse(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		racy bool // the race detector would be first
		main func(c *mpi.Comm) error
		want string
	}{
		"changed before Wait": {true, func(c *mpi.Comm) error {
			buf := make([]int, 4)
			if c.Rank() == 0 {
				r := mpi.Isend(c, buf, 1, 2)
				buf[3]++
				ok(r.Wait())
			}
			return nil
		}, "rank 0 failed -check: it changed the send buffer of Isend at HERE (to rank 1, tag 2) while it was in flight\n"},
		"changed before the copy": {true, func(c *mpi.Comm) error {
			buf := make([]int, 4*kib)
			if c.Rank() == 0 {
				mpi.Isend(c, buf, 1, 2)
				buf[3]++
				signal(c, 1)
				await(c, 1)
			}
			await(c, 0)
			ok(mpi.Recv(c, buf, 0, 2))
			return nil
		}, "rank 1 failed -check: it got a wrong checksum in Recv at HERE (from rank 0, tag 2): rank 0 changed the send buffer in flight"},
		"overlap": {false, func(c *mpi.Comm) error {
			if buf := make([]int, 40); c.Rank() == 0 {
				mpi.IrecvView(c, mpi.Strided(buf, 10, 1, 4), 1, 1)
				mpi.IrecvView(c, mpi.Strided(buf[1:], 5, 1, 7), 1, 2)
			}
			return nil
		}, "it started IrecvView at HERE (from rank 1, tag 2), whose buffer overlaps that of IrecvView at HERE (from rank 1, tag 1)"},
		"forgotten": {false, func(c *mpi.Comm) error {
			if r := c.Ibarrier(); c.Rank() == 0 {
				ok(r.Wait())
			} else {
				mpi.Isend(c, []int{1}, 0, 0)
			}
			return nil
		}, "rank 1 failed -check: it never waited for the request of Ibarrier at HERE, nor for 1 more\n"},
		"relies on buffering": {false, func(c *mpi.Comm) error { return sendThenReceive(c, kib+1) }, `mpirun: -check: the job is deadlocked
  rank 0: in Send at HERE, to rank 1, tag 0, 1025 bytes
      -check makes a send of over 1 KiB wait for its receive
`},
	} {
		t.Run(name, func(t *testing.T) {
			if test.racy && jobtest.Race() {
				t.Skip("this misuse is also a race")
			}
			t.Parallel()
			result := diagnose(t, jobtest.Job{Ranks: 2}, "-check", test.main)
			require.Contains(t, result.Stderr, test.want)
			require.Equal(t, 1, result.Status)
		})
	}
}

// properUse comes as near to misuse as a correct program can.
func properUse(c *mpi.Comm) error {
	peer := 1 - c.Rank()
	ok(0, sendThenReceive(c, kib))
	for _, size := range []int{0, 1, 16 * kib, 16*kib + 1, mib} {
		passAround(c, size, 3)
		src := pattern(size, 1)
		ok(0, mpi.Bsend(c, src, peer, 1))
		clear(src)
		expect(c, pattern(size, 1), peer, 1)

		// The three columns of a matrix are received into, sent from, and written to.
		matrix := make([]byte, 3*size+3)
		for i := range size {
			matrix[3*i+1] = byte(i)
		}
		in := mpi.IrecvView(c, mpi.Strided(matrix, size, 1, 3), peer, 2)
		out := mpi.IsendView(c, mpi.Strided(matrix[1:], size, 1, 3), peer, 2)
		idle := mpi.IrecvView(c, mpi.Strided(matrix[2:], size, 1, 3), peer, 3)
		must.True(idle.Cancel())
		matrix[2]++
		<-out.Done()
		matrix[1]++
		for done := false; !done; {
			done, _, _ = in.Test()
		}
		for i := range size {
			if matrix[3*i] != byte(i) {
				panic("the column is wrong")
			}
		}
	}
	// Picked views interleave in one slice, and a receive has an index twice.
	cells := []int{0, 1, 2, 3, 4}
	ok(0, mpi.WaitAll(
		mpi.IrecvView(c, mpi.Picked(cells, []int{4, 0, 4}), peer, 5), mpi.IsendView(c, mpi.Picked(cells, []int{1, 1, 3}), peer, 5),
		mpi.IrecvView(c, mpi.Picked(cells, []int{2}), peer, 6), mpi.Isend(c, []int{9}, peer, 6)))
	must.Equal([]int{1, 1, 9, 3, 3}, cells)

	got := make([]int, 1)
	in := mpi.Irecv(c, got, c.Rank(), 4)
	ok(0, mpi.SendValue(c, 9, c.Rank(), 4))
	<-in.Done()
	must.Equal(9, got[0])
	must.Equal(2, ok(mpi.AllreduceValue(c, 1, mpi.Sum)))
	return nil
}

func TestCheckPassesAProperProgram(t *testing.T) {
	t.Parallel()
	jobtest.Job{Ranks: 2, Wrap: []string{"-check"}}.Run(t, properUse)
}

func TestCheckWaitsForACollectiveThatNeedsABusyRank(t *testing.T) {
	t.Parallel()
	jobtest.Job{Ranks: 3, Wrap: []string{"-check"}}.Run(t, func(c *mpi.Comm) error {
		// Rank 0 is in Recv, for rank 1, which waits for the collective, which needs both rank 0 and rank 2.
		if c.Rank() == 2 {
			<-time.After(pastDeadlock)
		}
		sum := []int{1}
		r := mpi.Iallreduce(c, sum, sum, func(dst, src []int) { mpi.Sum(dst, src) })
		if c.Rank() == 0 {
			await(c, 1)
		}
		if ok(r.Wait()); c.Rank() == 1 {
			signal(c, 0)
		}
		must.Equal(3, sum[0])
		return nil
	})
}

func TestCheckWaitsForARankThatIsBusy(t *testing.T) {
	t.Parallel()
	jobtest.Job{Ranks: 4, Wrap: []string{"-check"}}.Run(t, func(c *mpi.Comm) error {
		// Rank 0 is in no call. Ranks 2 and 3 wait for each other, but a goroutine of 2 is on its way.
		late := func() { <-time.After(pastDeadlock); signal(c, c.Rank()+1) }
		switch c.Rank() {
		case 0:
			late()
		case 2:
			go late()
			await(c, 3)
		case 3:
			await(c, 2)
			signal(c, 2)
		default:
			await(c, 0)
		}
		return nil
	})
}
