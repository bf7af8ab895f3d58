package tests

import (
	"bytes"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/rma"
	"github.com/nempi/nempi/tests/jobtest"
)

func TestAnAppendPastUlimitIsTruncated(t *testing.T) {
	if jobtest.Race() {
		t.Skip("the race detector maps far more than any limit")
	}
	jobtest.Job{Ranks: 2}.Run(t, func(c *mpi.Comm) error {
		if c.Rank() == 1 {
			huge := ok(unix.Mmap(-1, 0, 4*gib, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANON))
			for _, src := range [][]byte{huge, huge, huge[:32*mib]} {
				ok(0, mpi.Send(c, src, 0, 0))
			}
			return nil
		}
		ok(0, unix.Setrlimit(unix.RLIMIT_AS, &unix.Rlimit{Cur: 4 * gib, Max: 4 * gib}))
		dst, _, err := mpi.RecvAppend(c, []int64{7}, 1, 0)
		must.ErrorIs(err, mpi.ErrTruncated)
		must.ErrorContains(err, "ulimit")
		must.ErrorIs(mpi.WaitAll(mpi.IrecvAppend(c, &dst, 1, 0)), mpi.ErrTruncated)
		must.Equal([]int64{7}, dst)
		dst, _, err = mpi.RecvAppend(c, dst, 1, 0)
		must.Len(ok(dst, err), 1+32*mib/8)
		return nil
	})
}

func TestChildrenInheritNoDescriptor(t *testing.T) {
	jobtest.Job{Ranks: 3}.Run(t, func(c *mpi.Comm) error {
		var children atomic.Int32
		var forking sync.WaitGroup
		const enough = 100
		forking.Go(func() {
			for children.Add(1) < enough {
				held := ok(exec.Command("ls", "-l", "/proc/self/fd").Output())
				must.False(bytes.Contains(held, []byte("memfd:")) || bytes.Contains(held, []byte("socket:")), "%s", held)
			}
		})
		for !ok(mpi.AllreduceValue(c, children.Load() >= enough, mpi.All)) {
			ok(0, ok(rma.Allocate[byte](c, 1)).Free())
		}
		forking.Wait()
		return nil
	})
}
