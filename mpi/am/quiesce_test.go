package am_test

import (
	"errors"
	"runtime"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/am"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/tests/jobtest"
)

// branching sends on as many messages as the header says, until its depth runs out.
func branching(c *mpi.Comm, calls *int) handlers {
	return handlers{"branch": func(e *am.Endpoint, m am.Message) {
		*calls++
		for i := 0; m.Header[0] > 0 && i < int(m.Header[1]); i++ {
			must.NoError(e.Send((c.Rank()+*calls*7+i)%c.Size(), "branch", []byte{m.Header[0] - 1, m.Header[1]}, nil))
		}
	}}
}

func TestQuiesceWaitsForWhatHandlersSend(t *testing.T) {
	everywhere(t, 4, func(c *mpi.Comm) error {
		calls, want := new(int), 0
		e := open(c, branching(c, calls))
		for round := range scaled(20) {
			header, caused := []byte{100, 1}, 101
			if round%2 == 0 {
				header, caused = []byte{7, 2}, 255
			}
			var handled mpi.Request
			if want += caused; c.Rank() == round%c.Size() {
				_, handled = e.Post(0, "branch", header, mpi.View{})
			}
			must.NoError(e.Quiesce())
			select {
			case <-handled.Done():
			default:
				panic("Quiesce returned before a Post was handled")
			}
			total, err := mpi.AllreduceValue(c, *calls, mpi.Sum)
			must.NoError(err)
			must.Equal(want, total)
		}
		return e.Close()
	})
}

func TestFinalizeClosesAnEndpoint(t *testing.T) {
	everywhere(t, 3, func(c *mpi.Comm) error {
		calls := new(int)
		e, unused := open(c, branching(c, calls)), open(c, nil)
		if c.Rank() == 0 {
			return nil
		}
		for range 2 {
			must.NoError(mpi.WaitAll(e.Post(0, "branch", []byte{6, 2}, mpi.View{})))
			must.NoError(e.Quiesce())
		}
		must.NoError(e.Send(0, "branch", []byte{6, 2}, nil))
		if c.Rank() == 1 {
			return unused.Close()
		}
		return nil
	})
}

func TestCloseHandlesEveryAcceptedMessage(t *testing.T) {
	everywhere(t, 2, func(c *mpi.Comm) error {
		e := open(c, handlers{"h": ignore})
		started, accepted := make(chan struct{}), make(chan int64)
		go func() {
			for n := int64(0); ; n++ {
				if err := e.Send(1-c.Rank(), "h", nil, nil); err != nil {
					must.ErrorIs(err, mpi.ErrClosed)
					accepted <- n
					return
				}
				if n == 100 {
					close(started)
				}
			}
		}()
		<-started
		must.NoError(e.Close())
		theirs := []int64{<-accepted}
		must.NoError(errOf(mpi.Sendrecv(c, theirs, 1-c.Rank(), 0, theirs, 1-c.Rank(), 0)))
		must.Equal(theirs[0], e.Profile()["h"].Calls)
		return nil
	})
}

func TestAFailingHandlerEndsTheJobByName(t *testing.T) {
	program := func(fail func()) func(c *mpi.Comm) error {
		return func(c *mpi.Comm) error {
			e := open(c, handlers{"fine": ignore, "faulty": func(*am.Endpoint, am.Message) { fail() }})
			if c.Rank() == 0 {
				return mpi.WaitAll(e.Post(1, "faulty", nil, mpi.View{}))
			}
			return e.Close()
		}
	}
	const named = `rank 1 failed: its handler "faulty", given a message from rank 0, `
	panics := program(func() { panic("oops") })
	result := jobtest.Job{Ranks: 2}.Exec(t, func() { mpi.Run(panics) })
	require.Equal(t, 1, result.Status)
	require.Contains(t, result.Stderr, named+"panicked: oops")
	for want, f := range map[string]func(*mpi.Comm) error{"panicked: oops": panics, "ended its goroutine": program(runtime.Goexit)} {
		require.ErrorContains(t, core.Local{Size: 2}.Run(func(c *core.Comm) error { return f((*mpi.Comm)(c)) }), named+want)
	}
}

func TestAnAbortEndsAPacedSend(t *testing.T) {
	var aborted atomic.Bool
	entered, release := make(chan struct{}), make(chan struct{})
	err := core.Local{Size: 2}.Run(func(world *core.Comm) error {
		c := (*mpi.Comm)(world)
		e := open(c, handlers{"enter": func(*am.Endpoint, am.Message) { close(entered); <-release }, "h": ignore})
		if c.Rank() == 1 {
			<-entered
			return errors.New("on purpose")
		}
		defer close(release)
		err := e.Send(1, "enter", nil, nil)
		for err == nil {
			err = e.Send(1, "h", nil, make([]byte, 10000))
		}
		aborted.Store(errors.Is(err, mpi.ErrAborted) && errors.Is(e.Close(), mpi.ErrAborted))
		return nil
	})
	require.ErrorContains(t, err, "on purpose")
	require.True(t, aborted.Load())
}
