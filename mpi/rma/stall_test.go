//go:build heavy

package rma_test

import (
	"os"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/rma"
	"github.com/nempi/nempi/tests/jobtest"
)

func TestStallInAWindowCallNamesTheProgramsLine(t *testing.T) {
	result := jobtest.Job{Ranks: 6, Timeout: 3 * time.Second}.Exec(t, func() {
		mpi.Run(func(c *mpi.Comm) error {
			r := rank{Comm: c}
			near, far := open[int](r, 1), open[int](rank{c, created}, 1<<20)
			if r.Rank() == 0 {
				allAre(nil, near.Lock(0), far.Lock(1))
			}
			r.barrier()
			switch r.Rank() {
			case 0:
				must.NoError(syscall.Kill(os.Getpid(), syscall.SIGSTOP))
				select {}
			case 1:
				return near.Lock(0)
			case 2:
				return far.RLock(1)
			case 3:
				for {
					value(rma.FetchAdd(far, 1, 0, 0))
				}
			case 4:
				for got := make([]int, 10_000); ; {
					request := far.Iget(got, 0, 0)
					must.NoError(far.Put([]int{1}, 0, 0))
					value(request.Wait())
				}
			}
			return near.Fence()
		})
	})
	for rank, call := range map[string]string{"1": "Lock", "2": "RLock", "3": "FetchAdd", "4": "(Put|Wait)", "5": "Fence"} {
		require.Regexp(t, regexp.MustCompile(`rank `+rank+`: in `+call+` at rma/stall_test\.go:\d+`), result.Stderr)
	}
	require.NotRegexp(t, `window/\w+\.go`, result.Stderr)
}
