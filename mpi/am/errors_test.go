package am_test

import (
	"testing"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/am"
)

func TestRanksMustOpenTheSameHandlers(t *testing.T) {
	everywhere(t, 3, func(c *mpi.Comm) error {
		for _, trial := range []struct {
			odd  handlers
			want string
		}{
			{handlers{"a": ignore}, `rank 2 lacks the handler "b"`},
			{nil, `rank 2 lacks the handler "a"`},
			{handlers{"a\nb": ignore}, `rank 2 has the handler "a\nb"`},
			{handlers{"a": ignore, "b": ignore, "": ignore}, `rank 2 has the handler ""`},
			{handlers{"a": ignore, "b": nil}, `rank 2 gave nil for the handler "b"`},
		} {
			h := handlers{"a": ignore, "b": ignore}
			if c.Rank() == 2 {
				h = trial.odd
			}
			e, err := am.Open(c, h)
			must.Nil(e)
			mustFail(err, mpi.ErrArg, trial.want)
		}
		return nil
	})
}

func TestBadCalls(t *testing.T) {
	everywhere(t, 1, func(c *mpi.Comm) error {
		sendsFail := func(e *am.Endpoint, to int, handler string, kind error, text string) {
			sent, handled := e.Post(to, handler, nil, mpi.View{})
			for _, err := range []error{e.Send(to, handler, nil, nil), errOf(sent.Wait()), errOf(handled.Wait())} {
				mustFail(err, kind, text)
			}
		}
		_, err := am.Open(nil, nil)
		mustFail(err, mpi.ErrArg, "am: Open")
		for _, none := range []*am.Endpoint{nil, {}} {
			sendsFail(none, 0, "h", mpi.ErrArg, "not made by Open")
			mustFail(none.Quiesce(), mpi.ErrArg, "not made by Open")
			mustFail(none.Close(), mpi.ErrArg, "not made by Open")
			must.Empty(none.Profile())
		}

		e := open(c, handlers{"h": func(e *am.Endpoint, _ am.Message) {
			mustFail(e.Quiesce(), mpi.ErrArg, "from a handler")
			mustFail(e.Close(), mpi.ErrArg, "from a handler")
		}})
		sendsFail(e, 0, "g", mpi.ErrArg, `to rank 0, handler "g": Open was given no such handler, only ["h"]`)
		for _, to := range []int{-1, 1, mpi.AnySource} {
			sendsFail(e, to, "h", mpi.ErrArg, "whose ranks are 0 to 0")
		}
		mustFail(mpi.WaitAll(e.Post(0, "h", nil, mpi.Strided([]int{1}, 2, 1, 1))), mpi.ErrArg, "am: Post")
		mustFail(mpi.WaitAll(e.Post(0, "h", nil, all([]string{""}))), mpi.ErrPointerType, "am: Post")
		must.NoError(e.Send(mpi.ProcNull, "h", nil, nil))
		must.NoError(mpi.WaitAll(e.Post(mpi.ProcNull, "h", nil, mpi.View{})))
		must.NoError(e.Send(0, "h", nil, nil))

		must.NoError(e.Close())
		must.EqualValues(1, e.Profile()["h"].Calls)
		sendsFail(e, 0, "h", mpi.ErrClosed, "the endpoint has been closed")
		sendsFail(e, mpi.ProcNull, "h", mpi.ErrClosed, "the endpoint has been closed")
		mustFail(e.Quiesce(), mpi.ErrClosed, "am: Quiesce")
		mustFail(e.Close(), mpi.ErrClosed, "am: Close")
		return nil
	})
}
