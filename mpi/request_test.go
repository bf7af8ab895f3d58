package mpi_test

import (
	"context"
	"runtime"
	"testing"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/core"
)

func mustBeSpent(r mpi.Request) {
	must.False(r.Cancel())
	<-r.Done()
	must.Equal(noStatus, ok(r.Wait()))
	done, status, err := r.Test()
	must.Equal([]any{true, noStatus, nil}, []any{done, status, err})
	must.NoError(mpi.WaitAll(r))
	index, status, err := mpi.WaitAny(context.Background(), r)
	must.Equal([]any{mpi.Undefined, noStatus, nil}, []any{index, status, err})
}

func TestRequestIsSpentOnceReported(t *testing.T) {
	reports := map[string]func(mpi.Request) (mpi.Status, error){
		"Wait": mpi.Request.Wait,
		"Test": func(r mpi.Request) (mpi.Status, error) {
			for {
				if done, status, err := r.Test(); done {
					return status, err
				}
			}
		},
		"WaitAllStatus": func(r mpi.Request) (mpi.Status, error) {
			statuses := make([]mpi.Status, 3)
			err := mpi.WaitAllStatus(statuses, mpi.Request{}, r, r)
			must.Equal([]mpi.Status{noStatus, noStatus}, []mpi.Status{statuses[0], statuses[2]})
			return statuses[1], err
		},
		"WaitAny": func(r mpi.Request) (mpi.Status, error) {
			index, status, err := mpi.WaitAny(context.Background(), mpi.Request{}, r, r)
			must.Equal(1, index)
			return status, err
		},
	}
	for name, report := range reports {
		t.Run(name, func(t *testing.T) {
			run(t, 2, func(c *mpi.Comm) error {
				mustBeSpent(mpi.Request{})
				peer := 1 - c.Rank()
				in, out, bad := mpi.Irecv(c, make([]byte, 4), peer, 1), mpi.Isend(c, []byte{1, 2}, peer, 1), mpi.Isend(c, []byte{1}, -1, 1)
				must.Equal(bytesStatus(peer, 1, 2), ok(report(in)))
				ok(report(out))
				must.ErrorIs(errOf(report(bad)), mpi.ErrArg)

				// These reuse what the spent ones stood for.
				later := []mpi.Request{mpi.Irecv[byte](c, nil, peer, 2), mpi.Irecv[byte](c, nil, peer, 2)}
				for _, r := range []mpi.Request{in, out, bad} {
					mustBeSpent(r)
				}
				must.NoError(c.Barrier())
				for _, r := range later {
					must.NoError(mpi.Send[byte](c, nil, peer, 2))
					<-r.Done()
					mustBeSpent(in)
					mustBeSpent(out)
					must.Equal(bytesStatus(peer, 2, 0), ok(r.Wait()))
				}
				return nil
			})
		})
	}
}

func TestCopiesOfARequestReportItOnce(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) error {
		for range 50 {
			r, reported := mpi.Irecv[byte](c, nil, 1-c.Rank(), 1), make(chan struct{}, 4)
			must.NoError(together(4, func(i int) {
				if i == 0 {
					must.NoError(mpi.Send[byte](c, nil, 1-c.Rank(), 1))
				}
				if ok(r.Wait()) != noStatus {
					reported <- struct{}{}
				}
			}))
			must.Len(reported, 1)
		}
		return nil
	})
}

func TestDoneClosesWithNoFurtherCall(t *testing.T) {
	eachSize(t, func(t *testing.T, size int) {
		run(t, 2, func(c *mpi.Comm) error {
			peer, got := 1-c.Rank(), make([]byte, size)
			in := mpi.Irecv(c, got, peer, 0)
			done := in.Done()
			select {
			case <-done:
				must.Fail("done before the send")
			default:
			}
			must.NoError(c.Barrier())
			out := mpi.Issend(c, pattern(size, c.Rank()), peer, 0)
			<-out.Done()
			<-done
			mustMatch(pattern(size, peer), got)
			must.Equal(bytesStatus(peer, 0, size), ok(in.Wait()))
			return mpi.WaitAll(out)
		})
	})
}

func TestOperationsCompleteWhileTheirRankNeverCalls(t *testing.T) {
	const backlog = 2000 // more than a ring or a queue holds
	started, finished := make(chan struct{}), make(chan struct{})
	run(t, 2, pair(func(c *mpi.Comm) {
		got := make([]byte, large)
		requests := []mpi.Request{mpi.Irecv(c, got, 1, 0), mpi.Isend(c, pattern(large, 0), 1, 0)}
		for i := range backlog {
			requests = append(requests, mpi.Isend(c, []int{i}, 1, 1))
		}
		started <- struct{}{}
		<-finished
		must.NoError(mpi.WaitAll(requests...))
		mustMatch(pattern(large, 1), got)
	}, func(c *mpi.Comm) {
		<-started
		must.NoError(mpi.Ssend(c, pattern(large, 1), 0, 0))
		expect(c, pattern(large, 0), 0, 0)
		for i := range backlog {
			must.Equal(i, value[int](c, 0, 1))
		}
		finished <- struct{}{}
	}))
}

func TestWaitAllWaitsForAllAndJoinsErrors(t *testing.T) {
	run(t, 2, pair(func(c *mpi.Comm) {
		for tag := 2; tag >= 0; tag-- {
			must.NoError(mpi.Send(c, []int{1, 2}, 1, tag))
		}
	}, func(c *mpi.Comm) {
		must.NoError(mpi.WaitAll())
		got := make([]int, 2)
		requests := []mpi.Request{mpi.Irecv(c, got, 9, 0), mpi.Irecv(c, make([]int, 1), 0, 2), mpi.Irecv(c, make([]float64, 2), 0, 1), mpi.Irecv(c, got, 0, 0)}
		must.ErrorIs(mpi.WaitAllStatus(make([]mpi.Status, 3), requests...), mpi.ErrArg)
		err := mpi.WaitAll(requests...)
		for _, kind := range []error{mpi.ErrArg, mpi.ErrTruncated, mpi.ErrTypeMismatch} {
			must.ErrorIs(err, kind)
		}
		must.Equal([]int{1, 2}, got)
	}))
}

func TestTestAllSpendsAllOrNone(t *testing.T) {
	run(t, 2, pair(func(c *mpi.Comm) {
		must.NoError(mpi.Send(c, []int{1, 2}, 1, 0))
		await(c, 1)
		must.NoError(mpi.Send(c, pattern(large, 1), 1, 1))
	}, func(c *mpi.Comm) {
		spent := mpi.Isend[byte](c, nil, mpi.ProcNull, 0)
		ok(spent.Wait())
		must.True(ok(mpi.TestAll()))
		must.True(ok(mpi.TestAll(mpi.Request{}, spent)))

		got := make([]byte, large)
		truncated, refused := mpi.Irecv(c, make([]int, 1), 0, 0), mpi.Irecv(c, got, 9, 0)
		requests := []mpi.Request{truncated, {}, refused, spent, mpi.Irecv(c, got, 0, 1)}
		<-truncated.Done()
		must.False(ok(mpi.TestAll(requests...)))

		signal(c, 0)
		var err error
		for done := false; !done; {
			done, err = mpi.TestAll(requests...)
		}
		must.ErrorIs(err, mpi.ErrTruncated) // so the first call had spent neither
		must.ErrorIs(err, mpi.ErrArg)
		mustMatch(pattern(large, 1), got)
		for _, r := range requests {
			mustBeSpent(r)
		}
	}))
}

func TestWaitAny(t *testing.T) {
	order := []int{2, 0, 3, 1}
	run(t, 2, pair(func(c *mpi.Comm) {
		for _, tag := range order {
			await(c, 1)
			must.NoError(mpi.Send[byte](c, nil, 1, tag))
		}
	}, func(c *mpi.Comm) {
		requests := make([]mpi.Request, len(order))
		for tag := range requests {
			requests[tag] = mpi.Irecv[byte](c, nil, 0, tag)
		}
		for _, tag := range order {
			ctx, cancel := context.WithCancel(t.Context())
			go cancel()
			for range 2 { // as it ends, and after
				index, _, err := mpi.WaitAny(ctx, requests...)
				must.Equal(mpi.Undefined, index)
				must.ErrorIs(err, context.Canceled)
			}
			signal(c, 0)
			index, status, err := mpi.WaitAny(t.Context(), requests...)
			must.Equal([]any{tag, bytesStatus(0, tag, 0), nil}, []any{index, status, err})
		}
		for _, spent := range [][]mpi.Request{requests, nil} {
			index, _, err := mpi.WaitAny(t.Context(), spent...)
			must.Equal(mpi.Undefined, ok(index, err))
		}
	}))
}

func TestCancelReceive(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) error {
		peer, untouched := 1-c.Rank(), []int{7}
		for _, from := range []int{peer, mpi.AnySource} {
			r := mpi.Irecv(c, untouched, from, 0)
			done := r.Done()
			must.True(r.Cancel())
			must.False(r.Cancel())
			<-done
			must.ErrorIs(errOf(r.Wait()), context.Canceled)
			mustBeSpent(r)
		}
		must.NoError(c.Barrier())
		sent := mpi.Isend(c, pattern(large, 1), peer, 0)
		ok(c.Probe(peer, 0))
		matched := mpi.Irecv(c, make([]byte, large), peer, 0)
		must.False(matched.Cancel())
		must.Equal([]int{7}, untouched)
		return mpi.WaitAll(sent, matched)
	})
}

func TestCancelSendThatHasNotLeft(t *testing.T) {
	const count = 20_000 // far more than can be on its way
	held, cancelled := make(chan struct{}), make(chan []bool)
	run(t, 2, pair(func(c *mpi.Comm) {
		own := mpi.Issend(c, []int{1}, 0, 0)
		must.True(own.Cancel())
		must.ErrorIs(errOf(own.Wait()), context.Canceled)

		<-held
		requests, won := make([]mpi.Request, count), make([]bool, count)
		for i := range requests {
			requests[i] = mpi.Isend(c, []int{i}, 1, 0)
			won[i] = i%3 != 0 && requests[i].Cancel()
		}
		cancelled <- won
		must.Contains(won, true)
		for i, r := range requests {
			if _, err := r.Wait(); won[i] {
				must.ErrorIs(err, context.Canceled)
			} else {
				must.NoError(err)
			}
		}
	}, func(c *mpi.Comm) {
		var wins []bool
		(*core.Comm)(c).PointToPoint().Engine().Locked(func(ch3.Held) { // so that nothing polls for this rank
			held <- struct{}{}
			wins = <-cancelled
		})
		for i, won := range wins {
			if !won {
				must.Equal(i, value[int](c, 0, 0))
			}
		}
	}))
}

func TestCancelRacesWithArrival(t *testing.T) {
	const rounds = 300
	size := func(round int) int { return []int{8, 20_000}[round%2] }
	run(t, 2, pair(func(c *mpi.Comm) {
		for round := range rounds {
			src := pattern(size(round), round)
			await(c, 1)
			must.NoError(mpi.Send(c, src, 1, 0))
		}
	}, func(c *mpi.Comm) {
		wins := 0
		for round := range rounds {
			got := make([]byte, size(round))
			r := mpi.Irecv(c, got, 0, 0)
			signal(c, 0)
			for range round % 23 {
				must.NoError(errOf2(c.Iprobe(0, 1))) // polls, and spends nothing
				runtime.Gosched()
			}
			if r.Cancel() {
				wins++
				must.ErrorIs(errOf(r.Wait()), context.Canceled)
				expect(c, pattern(len(got), round), 0, 0)
				mustMatch(make([]byte, len(got)), got)
			} else {
				ok(r.Wait())
				mustMatch(pattern(len(got), round), got)
			}
		}
		t.Logf("Cancel won %d of %d", wins, rounds)
	}))
}

func TestPersistent(t *testing.T) {
	eachSize(t, func(t *testing.T, size int) {
		run(t, 2, func(c *mpi.Comm) error {
			peer, src, dst := 1-c.Rank(), make([]byte, size), make([]byte, size)
			send, receive := ok(mpi.SendInit(c, src, peer, 4)), ok(mpi.RecvInit(c, dst, mpi.AnySource, 4))
			withdrawn := receive.Start()
			must.True(withdrawn.Cancel())
			must.ErrorIs(errOf(withdrawn.Wait()), context.Canceled)
			must.NoError(c.Barrier())
			for round := range 3 {
				copy(src, pattern(size, 2*round+c.Rank()))
				in, out := receive.Start(), send.Start()
				must.ErrorIs(errOf(send.Start().Wait()), mpi.ErrArg)
				<-in.Done() // done is not spent
				must.ErrorIs(errOf(receive.Start().Wait()), mpi.ErrArg)
				must.Equal(bytesStatus(peer, 4, size), ok(in.Wait()))
				ok(out.Wait())
				mustMatch(pattern(size, 2*round+peer), dst)
			}
			return nil
		})
	})
}
