package mpi_test

import (
	"errors"
	"maps"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/datatype"
	"github.com/nempi/nempi/mpi"
)

// everySend and everyReceive return each call's error, by the call's name.
func everySend(c *mpi.Comm, to, tag int) map[string]error {
	failures := map[string]error{"SendValue": mpi.SendValue(c, 1, to, tag)}
	for name, send := range sends {
		failures[name] = send(c, []byte{1}, to, tag)
	}
	return failures
}

func everyReceive(c *mpi.Comm, from, tag int) map[string]error {
	_, _, _, improbe := c.Improbe(from, tag)
	failures := map[string]error{
		"RecvValue":      errOf2(mpi.RecvValue[int](c, from, tag)),
		"RecvAppend":     errOf2(mpi.RecvAppend[int](c, nil, from, tag)),
		"IrecvAppend":    errOf(mpi.IrecvAppend(c, new([]int), from, tag).Wait()),
		"SendrecvAppend": errOf2(mpi.SendrecvAppend[int](c, nil, from, tag, nil, mpi.ProcNull, 0)),
		"Probe":          errOf(c.Probe(from, tag)),
		"Iprobe":         errOf2(c.Iprobe(from, tag)),
		"Improbe":        improbe,
	}
	for name, receive := range receives {
		failures[name] = errOf(receive(c, []byte{1}, from, tag))
	}
	return failures
}

func mustAllFail(failures map[string]error, kind error, mentions ...string) {
	for name, err := range failures {
		must.ErrorIs(err, kind, name)
		for _, text := range append(mentions, name) {
			must.ErrorContains(err, text)
		}
	}
}

func TestBadRankOrTag(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) error {
		peer := 1 - c.Rank()
		for _, rank := range []int{-1, 2, mpi.AnyTag, mpi.Undefined, 1 << 32, math.MinInt} {
			mustAllFail(everySend(c, rank, 7), mpi.ErrArg, "tag 7")
			mustAllFail(everyReceive(c, rank, 7), mpi.ErrArg, "tag 7")
		}
		for _, tag := range []int{-1, mpi.AnySource, mpi.MaxTag + 1, 1 << 32, math.MinInt} {
			mustAllFail(everySend(c, 1, tag), mpi.ErrArg, "rank 1")
			mustAllFail(everyReceive(c, 1, tag), mpi.ErrArg, "rank 1")
		}
		mustAllFail(everySend(c, mpi.AnySource, 0), mpi.ErrArg)
		mustAllFail(everySend(c, peer, mpi.AnyTag), mpi.ErrArg)
		// Neither half starts: no message is left over, and nothing waits.
		must.ErrorIs(errOf(mpi.Sendrecv(c, nil, -1, 0, []int{1}, peer, 0)), mpi.ErrArg)
		must.ErrorIs(errOf(mpi.Sendrecv(c, nil, peer, 0, []int{1}, -1, 0)), mpi.ErrArg)
		return nil
	})
}

func TestNilArguments(t *testing.T) {
	run(t, 1, func(c *mpi.Comm) error {
		for _, none := range []*mpi.Comm{nil, {}} {
			mustAllFail(everySend(none, 0, 0), mpi.ErrArg)
			mustAllFail(everyReceive(none, 0, 0), mpi.ErrArg)
		}
		must.ErrorIs(errOf(mpi.IrecvAppend[int](c, nil, 0, 0).Wait()), mpi.ErrArg)
		must.ErrorIs(errOf((*mpi.Persistent)(nil).Start().Wait()), mpi.ErrArg)
		must.ErrorIs(errOf(mpi.Mrecv[int](mpi.Message{}, nil)), mpi.ErrArg)
		must.ErrorIs(errOf2(mpi.WaitAny(nil)), mpi.ErrArg) //nolint:staticcheck // the bad input
		return nil
	})
}

func mustRefusePointers[T any](c *mpi.Comm) {
	buf, peer := make([]T, 1), 1-c.Rank()
	mustAllFail(map[string]error{
		"Send":           mpi.Send(c, buf, peer, 0),
		"Ssend":          mpi.Ssend(c, buf[:0], peer, 0),
		"Bsend":          mpi.Bsend(c, buf, peer, 0),
		"SendValue":      mpi.SendValue(c, buf[0], peer, 0),
		"Isend":          mpi.WaitAll(mpi.Isend(c, buf, peer, 0)),
		"Issend":         mpi.WaitAll(mpi.Issend(c, buf, peer, 0)),
		"SendInit":       errOf(mpi.SendInit(c, buf, peer, 0)),
		"SendView":       mpi.SendView(c, all(buf), peer, 0),
		"Recv":           errOf(mpi.Recv(c, buf, peer, 0)),
		"RecvValue":      errOf2(mpi.RecvValue[T](c, peer, 0)),
		"RecvAppend":     errOf2(mpi.RecvAppend(c, buf, peer, 0)),
		"Irecv":          mpi.WaitAll(mpi.Irecv(c, buf, peer, 0)),
		"IrecvAppend":    mpi.WaitAll(mpi.IrecvAppend(c, &buf, peer, 0)),
		"RecvInit":       errOf(mpi.RecvInit(c, buf, peer, 0)),
		"RecvView":       errOf(mpi.RecvView(c, mpi.Typed(buf, 1, datatype.Byte), peer, 0)),
		"Sendrecv":       errOf(mpi.Sendrecv(c, buf, peer, 0, buf, peer, 0)),
		"SendrecvAppend": errOf2(mpi.SendrecvAppend(c, buf, peer, 0, buf, peer, 0)),
	}, mpi.ErrPointerType, "mpigob")
}

func TestPointerTypes(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) error {
		mustRefusePointers[*int](c)
		mustRefusePointers[string](c)
		mustRefusePointers[[]byte](c)
		mustRefusePointers[map[int]int](c)
		mustRefusePointers[chan int](c)
		mustRefusePointers[func()](c)
		mustRefusePointers[any](c)
		mustRefusePointers[struct{ A [2]struct{ B *int } }](c)
		return nil
	})
}

func TestBadViews(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) error {
		buf, peer := make([]int32, 10), 1-c.Rank()
		for _, v := range []mpi.View{
			mpi.Strided(buf, -1, 1, 1), mpi.Strided(buf, 1, -1, 1), mpi.Strided(buf, 2, 1, -1),
			mpi.Strided(buf, 3, 3, 4), mpi.Strided(buf[:5], 2, 1, 5), mpi.Strided(buf, 1, 11, 0),
			mpi.Strided(buf, math.MaxInt, 1, 2), mpi.Strided(buf, 5, 1, 1<<62), mpi.Strided(buf, 1<<62, 4, 0),
			mpi.Typed(buf, -1, datatype.Int32), mpi.Typed(buf, 11, datatype.Int32), mpi.Typed(buf, 1<<62, datatype.Int32),
			mpi.Typed(buf, 1, nil), mpi.Typed(buf, 1, datatype.Must(datatype.Vector(1<<30, 1, 2, datatype.Float64))),
		} {
			mustAllFail(map[string]error{
				"SendView":     mpi.SendView(c, v, peer, 0),
				"RecvView":     errOf(mpi.RecvView(c, v, peer, 0)),
				"IsendView":    mpi.WaitAll(mpi.IsendView(c, v, peer, 0)),
				"IrecvView":    mpi.WaitAll(mpi.IrecvView(c, v, peer, 0)),
				"SendrecvView": errOf(mpi.SendrecvView(c, v, peer, 0, all(buf), peer, 0)),
			}, mpi.ErrArg)
		}
		return nil
	})
}

func TestErrorsSayWhatToDo(t *testing.T) {
	run(t, 2, pair(func(c *mpi.Comm) {
		for range 2 {
			must.NoError(mpi.Send(c, make([]float64, 120), 1, 7))
		}
	}, func(c *mpi.Comm) {
		must.ErrorContains(errOf(mpi.Recv(c, make([]float64, 100), mpi.AnySource, mpi.AnyTag)),
			"mpi: Recv from rank 0, tag 7: message has 120 float64s, buffer holds 100; use RecvAppend")
		must.Regexp(`Recv from rank 0, tag 7: .*float64.*int32`, errOf(mpi.Recv(c, make([]int32, 240), 0, 7)).Error())
	}))
}

func TestCallsAfterFinalize(t *testing.T) {
	var (
		comm       *mpi.Comm
		posted     mpi.Request
		persistent *mpi.Persistent
		claimed    mpi.Message
	)
	runWith(t, 2, pair(func(c *mpi.Comm) {
		comm, posted, persistent = c, mpi.Irecv[int](c, nil, 1, 9), ok(mpi.SendInit(c, []int{1}, 1, 0))
		claimed, _, _ = c.Mprobe(1, 3)
	}, func(c *mpi.Comm) {
		must.NoError(mpi.SendValue(c, 1, 0, 3))
	}), func(t *testing.T, warnings string, err error) {
		require.NoError(t, err)
		require.Contains(t, warnings, "rank 0 dropped 1 unmatched message")
		failures := []error{mpi.WaitAll(posted), mpi.WaitAll(persistent.Start()), errOf(mpi.Mrecv(claimed, []int{0})), comm.Barrier()}
		for _, rank := range []int{0, 1, mpi.ProcNull} {
			failures = slices.AppendSeq(failures, maps.Values(everySend(comm, rank, 0)))
			failures = slices.AppendSeq(failures, maps.Values(everyReceive(comm, rank, 0)))
		}
		for _, err := range failures {
			require.ErrorIs(t, err, mpi.ErrClosed)
		}
	})
}

func TestFinalizeFinishesWhatHasMatched(t *testing.T) {
	var got []byte
	runWith(t, 2, pair(func(c *mpi.Comm) {
		mpi.Isend(c, pattern(large, 1), 1, 1)
		mpi.Isend(c, pattern(large, 2), 1, 2)
		must.NoError(mpi.SendValue(c, 1, 1, 3))
	}, func(c *mpi.Comm) {
		got = make([]byte, large)
		mpi.Irecv(c, got, 0, 1)
	}), func(t *testing.T, warnings string, err error) {
		require.NoError(t, err)
		mustMatch(pattern(large, 1), got)
		require.Regexp(t, `rank 1 dropped 2 unmatched messages.*from rank 0, tag 2.*from rank 0, tag 3`, warnings)
	})
}

func TestFailureEndsTheOthersCalls(t *testing.T) {
	cause := errors.New("out of ideas")
	var ended []error
	runWith(t, 2, func(c *mpi.Comm) error {
		if c.Rank() == 1 {
			ok(c.Probe(0, 1))
			return cause
		}
		posted := mpi.Irecv[int](c, nil, 1, 0)
		ended = []error{mpi.Send(c, make([]byte, large), 1, 1), mpi.WaitAll(posted), errOf(c.Probe(1, 0)), mpi.SendValue(c, 1, 1, 0)}
		return nil
	}, func(t *testing.T, _ string, err error) {
		require.ErrorIs(t, err, cause)
		require.ErrorContains(t, err, "rank 1")
		require.NotEmpty(t, ended)
		for _, err := range ended {
			require.ErrorIs(t, err, mpi.ErrAborted)
		}
	})
}
