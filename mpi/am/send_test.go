package am_test

import (
	"context"
	"encoding/binary"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/am"
	"github.com/nempi/nempi/tests/jobtest"
)

// lengths has a header's and a payload's on each side of every limit of a frame.
var lengths = [][2]int{
	{0, 0}, {8, 0}, {0, 8}, {3, 5}, {300, 1000}, {0, 16376}, {0, 16377}, {1, 16368}, {1, 16369}, {0, 16385}, {5, scaled(300 << 10)},
	{16376, 0}, {16377, 0}, {16344, 100}, {16345, 100}, {70000, 0}, {70000, 70001}, {1, 1},
}

// inTurn checks that a message is the one that sendInTurn sends next.
func inTurn(next []int) am.Handler {
	return func(_ *am.Endpoint, m am.Message) {
		i := next[m.Source]
		next[m.Source]++
		mustMatch(pattern(lengths[i%len(lengths)][0], i), m.Header)
		mustMatch(pattern(lengths[i%len(lengths)][1], i+m.Source+1), m.Payload)
	}
}

// sendInTurn sends every length by Send and then by Post, and spoils each buffer once it is free.
func sendInTurn(e *am.Endpoint, from, to int) {
	for i := range 2 * len(lengths) {
		header, payload := pattern(lengths[i%len(lengths)][0], i), pattern(lengths[i%len(lengths)][1], i+from+1)
		if (i+i/len(lengths))%2 == 0 {
			must.NoError(e.Send(to, "check", header, payload))
		} else {
			sent, _ := e.Post(to, "check", header, all(payload))
			clear(header)
			must.NoError(errOf(sent.Wait()))
		}
		clear(header)
		clear(payload)
	}
}

func TestEachSendersOrderHoldsAcrossSizes(t *testing.T) {
	everywhere(t, 3, func(c *mpi.Comm) error {
		next := make([]int, c.Size())
		e := open(c, handlers{"check": inTurn(next), "relay": func(e *am.Endpoint, m am.Message) { sendInTurn(e, c.Rank(), m.Source) }})
		for to := range c.Size() {
			sendInTurn(e, c.Rank(), to)
		}
		must.NoError(e.Quiesce())
		must.Equal([]int{2 * len(lengths), 2 * len(lengths), 2 * len(lengths)}, next)
		clear(next)
		must.NoError(c.Barrier())
		for to := range c.Size() {
			must.NoError(e.Send(to, "relay", nil, nil))
		}
		must.NoError(e.Close())
		must.Equal([]int{2 * len(lengths), 2 * len(lengths), 2 * len(lengths)}, next)
		return nil
	})
}

func TestManyGoroutinesSend(t *testing.T) {
	const goroutines = 4
	each := scaled(150)
	everywhere(t, 2, func(c *mpi.Comm) error {
		var next [goroutines]int
		size := func(i int) int { return i % 3 * 9000 }
		e := open(c, handlers{"check": func(_ *am.Endpoint, m am.Message) {
			g := m.Header[0]
			mustMatch(pattern(size(next[g]), next[g]+int(g)), m.Payload)
			next[g]++
		}})
		var senders sync.WaitGroup
		for g := range goroutines {
			senders.Go(func() {
				for i := range each {
					must.NoError(e.Send(1-c.Rank(), "check", []byte{byte(g)}, pattern(size(i), i+g)))
				}
			})
		}
		senders.Wait()
		must.NoError(e.Close())
		must.Equal([goroutines]int{each, each, each, each}, next)
		return nil
	})
}

func TestEachNameReachesItsHandler(t *testing.T) {
	everywhere(t, 1, func(c *mpi.Comm) error {
		for _, count := range []int{1, 8, 9, 40} {
			h := handlers{}
			for i := range count {
				h[strconv.Itoa(i)] = func(_ *am.Endpoint, m am.Message) { must.Equal(strconv.Itoa(i), string(m.Header)) }
			}
			e := open(c, h)
			for name := range h {
				must.NoError(e.Send(0, name, []byte(name), nil))
			}
			must.ErrorIs(e.Send(0, strconv.Itoa(count), nil, nil), mpi.ErrArg)
			must.NoError(e.Close())
		}
		return nil
	})
}

// The probe's goroutine has handed the polling to the endpoint's, whose handler then waits for it.
func TestAProbeGoesOnWhileAHandlerWaits(t *testing.T) {
	everywhere(t, 2, func(c *mpi.Comm) error {
		probed := make(chan struct{})
		e := open(c, handlers{"quick": ignore, "wait": func(*am.Endpoint, am.Message) {
			must.NoError(mpi.SendValue(c, 0, 0, 0))
			<-probed
		}})
		for range 10 {
			if c.Rank() == 0 {
				for range 20 {
					must.NoError(mpi.WaitAll(e.Post(1, "quick", nil, mpi.View{})))
				}
				must.NoError(e.Send(1, "wait", nil, nil))
				must.NoError(errOf(mpi.Recv(c, []int{0}, 1, 0)))
				must.NoError(mpi.SendValue(c, 0, 1, 0))
			} else {
				must.NoError(errOf(c.Probe(0, 0)))
				probed <- struct{}{}
				must.NoError(errOf(mpi.Recv(c, []int{0}, 0, 0)))
			}
		}
		return e.Close()
	})
}

func TestPostPacksAView(t *testing.T) {
	everywhere(t, 2, func(c *mpi.Comm) error {
		e := open(c, handlers{"check": func(_ *am.Endpoint, m am.Message) {
			for i := range len(m.Payload) / 8 {
				must.True(uint64(3*i) == binary.NativeEndian.Uint64(m.Payload[8*i:]))
			}
		}})
		src := make([]uint64, 30000)
		for i := range src {
			src[i] = uint64(i)
		}
		for _, count := range []int{0, 10, 10000} {
			must.NoError(mpi.WaitAll(e.Post(1-c.Rank(), "check", nil, mpi.Strided(src, count, 1, 3))))
		}
		must.NoError(e.Close())
		must.EqualValues(8*10010, e.Profile()["check"].Bytes)
		return nil
	})
}

func TestHandledComesAfterTheHandler(t *testing.T) {
	waits := []func(r mpi.Request) error{
		func(r mpi.Request) error { return errOf(r.Wait()) },
		func(r mpi.Request) error { return mpi.WaitAll(r) },
		func(r mpi.Request) error { <-r.Done(); return errOf(r.Wait()) },
		func(r mpi.Request) error {
			i, _, err := mpi.WaitAny(context.Background(), mpi.Request{}, r)
			must.Equal(1, i)
			return err
		},
		func(r mpi.Request) error {
			for {
				if done, _, err := r.Test(); done {
					return err
				}
			}
		},
	}
	everywhere(t, 2, func(c *mpi.Comm) error {
		e := open(c, handlers{"hold": func(*am.Endpoint, am.Message) {
			must.NoError(mpi.SendValue(c, 0, 0, 0))
			must.NoError(errOf(mpi.Recv(c, []int{0}, 0, 0)))
		}})
		for i := 0; c.Rank() == 0 && i < 2*len(waits); i++ {
			wait := waits[i/2]
			sent, handled := e.Post(1, "hold", nil, all(make([]byte, i%2*100000)))
			must.False(sent.Cancel() || handled.Cancel())
			must.NoError(wait(sent))
			must.NoError(errOf(mpi.Recv(c, []int{0}, 1, 0)))
			done, _, _ := handled.Test()
			must.False(done)
			must.NoError(mpi.SendValue(c, 0, 1, 0))
			must.NoError(wait(handled))
		}
		return e.Close()
	})
}

func TestHandlersRunWithNoCallFromTheirRank(t *testing.T) {
	everywhere(t, 2, func(c *mpi.Comm) error {
		got := make(chan struct{})
		e := open(c, handlers{
			"ping": func(e *am.Endpoint, m am.Message) { must.NoError(e.Send(m.Source, "pong", nil, m.Payload)) },
			"pong": func(*am.Endpoint, am.Message) { close(got) },
		})
		sent, handled := e.Post(1-c.Rank(), "ping", nil, all(make([]byte, 1<<20)))
		<-got
		must.NoError(mpi.WaitAll(sent, handled))
		return e.Close()
	})
}

func TestProfile(t *testing.T) {
	everywhere(t, 1, func(c *mpi.Comm) error {
		e := open(c, handlers{"idle": ignore, "slow": func(*am.Endpoint, am.Message) { time.Sleep(time.Millisecond) }})
		must.NoError(e.Send(0, "slow", make([]byte, 3), make([]byte, 20000)))
		must.NoError(mpi.WaitAll(e.Post(0, "slow", nil, all([]int32{1}))))
		profile := e.Profile()
		must.GreaterOrEqual(profile["slow"].Time, 2*time.Millisecond)
		must.Equal(map[string]am.HandlerStats{"idle": {}, "slow": {Calls: 2, Bytes: 20007, Time: profile["slow"].Time}}, profile)
		return e.Close()
	})
}

func TestAShortMessageAllocatesNothing(t *testing.T) {
	if jobtest.Race() {
		t.Skip("the race detector allocates")
	}
	jobtest.Job{Ranks: 2}.Run(t, func(c *mpi.Comm) error {
		e := open(c, handlers{"h": ignore})
		payload := make([]byte, 100)
		if view := all(payload); c.Rank() == 0 {
			must.Zero(testing.AllocsPerRun(2000, func() {
				header := make([]byte, 8)
				err := e.Send(1, "h", header, payload)
				if err != nil || mpi.WaitAll(e.Post(1, "h", header, view)) != nil {
					panic("a send failed")
				}
			}))
		}
		return e.Close()
	})
}
