package rma_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/rma"
	"github.com/nempi/nempi/tests/jobtest"
)

// ledger is how many notes a rank keeps.
const ledger = 1024

func TestLocksExclude(t *testing.T) {
	everywhere(t, func(r rank) {
		goroutines, rounds := 3, r.scaled(50)
		w := open[int](r, 2)
		var all sync.WaitGroup
		for range goroutines {
			all.Go(func() {
				pair := make([]int, 2)
				for range rounds {
					must.NoError(w.Lock(0))
					must.NoError(w.Get(pair, 0, 0))
					must.NoError(w.Put([]int{pair[0] + 1}, 0, 0))
					must.NoError(w.Put([]int{pair[1] + 1}, 0, 1))
					must.NoError(w.Unlock(0))
					must.NoError(w.RLock(0))
					must.NoError(w.Get(pair, 0, 0))
					must.Equal(pair[0], pair[1])
					must.NoError(w.RUnlock(0))
				}
			})
		}
		all.Wait()
		must.NoError(w.Fence())
		if total := r.Size() * goroutines * rounds; r.Rank() == 0 {
			must.Equal([]int{total, total}, w.Local())
		}
		must.NoError(w.Free())
	})
}

func TestReadersShareAndStarveNoWriter(t *testing.T) {
	inProcess(t, func(r rank) {
		w := open[int](r, 1)
		must.NoError(w.RLock(0))
		r.barrier()
		must.NoError(w.RUnlock(0))
		if r.Rank() == 2 {
			must.NoError(w.Lock(0))
			must.NoError(w.Put([]int{1}, 0, 0))
			must.NoError(w.Unlock(0))
		}
		for written := []int{0}; written[0] == 0; {
			must.NoError(w.RLock(0))
			must.NoError(w.Get(written, 0, 0))
			must.NoError(w.RUnlock(0))
		}
		must.NoError(w.Free())
	})
}

func TestNotesFollowTheirDataInOrder(t *testing.T) {
	everywhere(t, func(r rank) {
		const each, long = 2*ledger + 7, 40_000
		w := open[byte](r, r.Size()*(each+long))
		data := func(from, note int) (src []byte, at int) {
			if at = from*(each+long) + note; note == each {
				return jobtest.Pattern(long, from), at
			}
			return []byte{byte(note) | 1}, at
		}
		for note := 0; r.Rank() > 0 && note <= each; note++ {
			src, at := data(r.Rank(), note)
			must.NoError(w.PutNotify(src, 0, at, uint64(note)))
		}
		next := make([]int, r.Size())
		for i := 0; r.Rank() == 0 && i < 2*(each+1); i++ {
			ok, from, note, err := w.TestNotify()
			if !ok && err == nil {
				from, note, err = w.WaitNotify(context.Background())
			}
			must.NoError(err)
			must.Equal(next[from], int(note))
			want, at := data(from, next[from])
			jobtest.MustMatch(want, w.Local()[at:at+len(want)])
			next[from]++
		}
		must.NoError(w.Free())
	})
}

func TestFullLedgerHoldsUpOnlyItsNotes(t *testing.T) {
	inProcess(t, func(r rank) {
		w := open[int](r, 2)
		var last sync.WaitGroup
		if r.Rank() == 2 {
			for note := range uint64(ledger) {
				must.NoError(w.PutNotify(nil, 0, 0, note))
			}
			last.Go(func() { must.NoError(w.PutNotify(nil, 0, 0, ledger)) })
		}
		r.barrier()
		for range 100 {
			must.NoError(w.Lock(0))
			value(rma.FetchAdd(w, 1, 0, 0))
			must.NoError(w.Unlock(0))
		}
		must.NoError(w.Fence())
		for want := uint64(0); r.Rank() == 0 && want <= ledger; want++ {
			_, note, err := w.WaitNotify(context.Background())
			must.NoError(err)
			must.Equal(want, note)
		}
		last.Wait()
		must.NoError(w.Free())
	})
}

func TestSeveralGoroutinesShareTheNotes(t *testing.T) {
	inProcess(t, func(r rank) {
		const takers, each = 4, 200
		w := open[byte](r, 0)
		var all sync.WaitGroup
		var seen [takers * each]bool
		for range takers {
			all.Go(func() {
				for range each {
					_, note, err := w.WaitNotify(context.Background())
					must.NoError(err)
					seen[note] = true
				}
			})
		}
		for note := range uint64(len(seen)) {
			must.NoError(w.PutNotify(nil, r.next(), 0, note))
		}
		all.Wait()
		must.NotContains(seen, false)
		must.NoError(w.Free())
	})
}

func TestWaitNotifyEnds(t *testing.T) {
	inProcess(t, func(r rank) {
		w := open[byte](r, 0)
		ctx, cancel := context.WithTimeout(context.Background(), time.Millisecond)
		defer cancel()
		_, _, err := w.WaitNotify(ctx)
		must.Equal(context.DeadlineExceeded, err)
		var waiter sync.WaitGroup
		waiter.Go(func() {
			_, _, err := w.WaitNotify(context.Background())
			must.ErrorIs(err, mpi.ErrClosed)
		})
		r.barrier()
		must.NoError(w.Free())
		waiter.Wait()
	})
}
