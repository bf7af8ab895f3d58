package tests

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpitest"
	"github.com/nempi/nempi/tests/jobtest"
)

// letGo has rank 0 give a slice up by that call, and then pass it to use.
func letGo(call string, use func(c *mpi.Comm, s []int)) func(*mpi.Comm) error {
	return func(c *mpi.Comm) error {
		if c.Rank() == 0 {
			s := ok(mpi.Alloc[int](c, 1000))
			if call == "Give" {
				ok(0, mpi.Give(c, s[:900], 1, 0))
			} else {
				ok(0, mpi.Release(c, s))
			}
			use(c, s)
		} else if call == "Give" {
			_, _, err := mpi.Take[int](c, 0, 0)
			return err
		}
		return nil
	}
}

func TestCheckFindsAWriteAfterGiveOrRelease(t *testing.T) {
	for _, call := range []string{"Give", "Release"} {
		for when, use := range map[string]func(c *mpi.Comm, s []int){
			"at Finalize": func(_ *mpi.Comm, s []int) { s[999] = 1 },
			"as the job runs": func(c *mpi.Comm, s []int) {
				s[0] = 1
				for {
					ok(0, mpi.Release(c, ok(mpi.Alloc[int](c, 1))))
				}
			},
		} {
			t.Run(call+" "+when, func(t *testing.T) {
				t.Parallel()
				result := diagnose(t, jobtest.Job{Ranks: 2}, "-check", letGo(call, use))
				require.Contains(t, result.Stderr, "rank 0 failed -check: it wrote to a slice of 8000 bytes after giving it up in "+call+" at HERE\n")
				require.Equal(t, 1, result.Status)
			})
		}
	}
}

var readAfterGive int

func TestAUseAfterGiveOrReleaseIsARace(t *testing.T) {
	if !jobtest.Race() {
		t.Skip("needs -race")
	}
	for _, call := range []string{"Give", "Release"} {
		for name, use := range map[string]func(c *mpi.Comm, s []int){
			"read":  func(_ *mpi.Comm, s []int) { readAfterGive = s[500] },
			"write": func(_ *mpi.Comm, s []int) { s[500] = 1 },
		} {
			t.Run(call+" "+name, func(t *testing.T) {
				t.Parallel()
				result := jobtest.Job{Ranks: 1}.Exec(t, func() { mpitest.Run(t, 2, letGo(call, use)) })
				require.Contains(t, result.Stderr, "DATA RACE")
				require.Contains(t, result.Stderr, "givenOrReleased")
			})
		}
	}
}
