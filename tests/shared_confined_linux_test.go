package tests

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

func TestAllocatedSlicesNeedNoDirectCopy(t *testing.T) {
	if _, err := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0); err != nil {
		t.Skip("the kernel has no seccomp:", err)
	}
	const size = mib + 1
	for name, allocates := range map[string][2]bool{"sender": {true, false}, "receiver": {false, true}, "both": {true, true}} {
		t.Run(name, func(t *testing.T) {
			jobtest.Job{Ranks: 2}.Run(t, func(c *mpi.Comm) error {
				denyDirectCopy()
				s := make([]byte, size)
				if allocates[c.Rank()] {
					s = ok(mpi.Alloc[byte](c, size))
				}
				noise := pattern(size+untilDirect, 1)
				for i := range untilDirect {
					if c.Rank() == 0 {
						copy(s, noise[i:])
						ok(0, mpi.Send(c, s, 1, 0))
					} else {
						ok(mpi.Recv(c, s, 0, 0))
						mustMatch(noise[i:][:size], s)
					}
				}
				if c.Rank() == 0 {
					must.Positive(c.Stats().Shared)
					must.Zero(c.Stats().Direct)
				}
				return nil
			})
		})
	}
}
