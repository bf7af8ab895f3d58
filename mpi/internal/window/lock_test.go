package window

import (
	"os"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/mpi/internal/core"
)

// Rank 2 leaves while it waits for rank 0's lock, and then fails. Rank 1 gives up
// behind it. Rank 2's ticket is passed on after that, but rank 1's never will be.
func TestNobodyWaitsBehindATicketThatWasGivenUp(t *testing.T) {
	var windows [3]*Window
	var opened sync.WaitGroup
	opened.Add(3)
	done := make(chan struct{})
	err := guarded(func(_ *core.Comm, w *Window, s *state) error {
		windows[w.rank] = w
		opened.Done()
		if opened.Wait(); w.rank != 0 {
			<-done
			return os.ErrProcessDone
		}
		defer close(done)
		untilRank2Has := func(tickets int32) {
			for s.own.tickets[2].Load() != tickets {
				runtime.Gosched()
			}
		}
		leaver, ended := windows[2].live.Load(), make(chan error)
		must.NoError(w.Lock(0, Exclusive))
		go func() { ended <- windows[2].Lock(0, Exclusive) }()
		untilRank2Has(1)
		go func() { ended <- windows[2].Free() }()
		must.ErrorIs(<-ended, errs.Closed)
		leaver.engine.Fail(os.ErrProcessDone)
		must.Error(<-ended)
		s.engine.MarkFailed(2)
		windows[1].live.Load().engine.MarkFailed(2)

		must.ErrorIs(windows[1].Lock(0, Exclusive), errs.Aborted)
		must.NoError(w.Unlock(0, Exclusive))
		untilRank2Has(0)
		must.ErrorIs(w.Lock(0, Exclusive), errs.Aborted)
		return os.ErrProcessDone
	})
	require.NotContains(t, err.Error(), "panicked")
}
