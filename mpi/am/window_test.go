package am_test

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/am"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/rma"
)

// windows returns an allocated and a created window of n bytes.
func windows(c *mpi.Comm, n int) []*rma.Window[byte] {
	allocated, err := rma.Allocate[byte](c, n)
	must.NoError(err)
	created, err := rma.Create(c, make([]byte, n))
	must.NoError(err)
	return []*rma.Window[byte]{allocated, created}
}

func TestSendToLandsInTheWindowInOrder(t *testing.T) {
	const share = 1 << 20 // of a window, for each sender
	offsets := make([]int, len(lengths)+1)
	for i, length := range lengths {
		offsets[i+1] = offsets[i] + length[1] + 1
	}
	everywhere(t, 3, func(c *mpi.Comm) error {
		reversed, err := c.Split(0, -c.Rank())
		must.NoError(err)
		for _, w := range windows(reversed, share*c.Size()) {
			next, local := make([]int, c.Size()), w.Local()
			check := inTurn(next)
			sendAll := func(e *am.Endpoint, to int) {
				for i := range 2 * len(lengths) {
					j := i % len(lengths)
					header, payload := pattern(lengths[j][0], i), pattern(lengths[j][1], i+c.Rank()+1)
					if (j+i/len(lengths))%2 == 0 {
						must.NoError(e.SendTo(w, to, share*c.Rank()+offsets[j], "placed", header, payload))
					} else {
						must.NoError(e.Send(to, "loose", header, payload))
					}
					clear(payload)
				}
			}
			e := open(c, handlers{
				"loose": check,
				"placed": func(e *am.Endpoint, m am.Message) {
					must.True(len(m.Payload) == 0 || &m.Payload[0] == &local[share*m.Source+offsets[next[m.Source]%len(lengths)]])
					check(e, m)
					clear(m.Payload)
				},
				"relay": func(e *am.Endpoint, m am.Message) { sendAll(e, m.Source) },
			})
			for _, start := range []func(to int){
				func(to int) { sendAll(e, to) },
				func(to int) { must.NoError(e.Send(to, "relay", nil, nil)) },
			} {
				for to := range c.Size() {
					start(to)
				}
				must.NoError(e.Quiesce())
				must.Equal([]int{2 * len(lengths), 2 * len(lengths), 2 * len(lengths)}, next)
				clear(next)
				must.NoError(c.Barrier())
			}
			must.NoError(e.Close())
			must.NoError(w.Free())
		}
		return nil
	})
}

func TestSendToRefusesWhatIsOutsideTheWindow(t *testing.T) {
	everywhere(t, 2, func(c *mpi.Comm) error {
		alone, err := c.Split(c.Rank(), 0)
		must.NoError(err)
		peer, private := 1-c.Rank(), windows(alone, 8)[0]
		for _, w := range windows(c, 8) {
			refused := func(e *am.Endpoint, _ am.Message) {
				for _, at := range []int{-1, 6, 9, 1<<63 - 1} {
					mustFail(e.SendTo(w, peer, at, "never", nil, []byte{1, 2, 3}), mpi.ErrArg, "am: SendTo")
				}
				mustFail(e.SendTo(w, peer, 0, "unknown", nil, []byte{1}), mpi.ErrArg, "no such handler")
				mustFail(e.SendTo(nil, peer, 0, "never", nil, nil), mpi.ErrArg, "the window is nil")
				mustFail(e.SendTo(new(rma.Window[byte]), peer, 0, "never", nil, nil), mpi.ErrArg, "am: SendTo")
				mustFail(e.SendTo(private, peer, 0, "never", nil, nil), mpi.ErrArg, "no part in the window")
			}
			h := handlers{"never": func(*am.Endpoint, am.Message) { panic("a refused message came") }, "refused": refused}
			e, later := open(c, h), open(c, h)
			refused(e, am.Message{})
			must.NoError(e.Send(peer, "refused", nil, nil))
			must.NoError(e.Close())
			mustFail(e.SendTo(w, peer, 0, "never", nil, []byte{1}), mpi.ErrClosed, "endpoint")
			must.NoError(w.Fence())
			must.Equal(make([]byte, 8), w.Local())
			must.NoError(w.Free())
			mustFail(later.SendTo(w, peer, 0, "never", nil, []byte{1}), mpi.ErrClosed, "freed")
		}
		return nil
	})
}

func TestAWindowFreedUnderAMessageEndsTheJob(t *testing.T) {
	err := core.Local{Size: 1}.Run(func(world *core.Comm) error {
		c, freed := (*mpi.Comm)(world), make(chan struct{})
		w, e := windows(c, 8)[0], open(c, handlers{"hold": func(*am.Endpoint, am.Message) { <-freed }, "late": ignore})
		must.NoError(e.Send(0, "hold", nil, nil))
		must.NoError(e.SendTo(w, 0, 0, "late", nil, []byte{1}))
		must.NoError(w.Free())
		close(freed)
		return e.Close()
	})
	require.ErrorContains(t, err, "has been freed; call Quiesce before Free")
}

func TestFinalizeKeepsAWindowForTheHandlers(t *testing.T) {
	const n = 200
	everywhere(t, 2, func(c *mpi.Comm) error {
		for _, w := range windows(c, n) {
			e := open(c, handlers{
				"hold": func(*am.Endpoint, am.Message) {
					for w.Flush(0) == nil { // until Finalize has closed the window
						runtime.Gosched()
					}
				},
				"check": func(_ *am.Endpoint, m am.Message) { mustMatch(pattern(n, m.Source), m.Payload) },
			})
			must.NoError(e.Send(1-c.Rank(), "hold", nil, nil))
			must.NoError(e.SendTo(w, 1-c.Rank(), 0, "check", nil, pattern(n, c.Rank())))
		}
		return nil
	})
}
