package am_test

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/am"
	"github.com/nempi/nempi/mpi/internal/core"
)

func TestASenderStaysCloseToItsHandler(t *testing.T) {
	for _, l := range []core.Local{{Size: 2}, {Size: 2, Hosts: []int{0, 1}}} {
		for _, size := range []int{0, 4000, 16 << 10} {
			const bound = 1<<20 + 64<<10
			total := int64(scaled(8 << 20))
			var ahead atomic.Int64
			cost := int64(size + 320)
			full := make(chan struct{})
			require.NoError(t, inProcess(t, l, func(c *mpi.Comm) error {
				e := open(c, handlers{"slow": func(*am.Endpoint, am.Message) {
					<-full
					ahead.Add(-cost)
				}})
				payload := make([]byte, size)
				for sent := int64(0); c.Rank() == 0 && sent < total; sent += cost {
					if sent < 1<<20 && sent+cost >= 1<<20 {
						close(full)
					}
					if sent/cost%2 == 0 {
						must.NoError(e.Send(1, "slow", nil, payload))
					} else {
						e.Post(1, "slow", nil, all(payload))
					}
					must.True(ahead.Add(cost) <= bound)
				}
				return e.Close()
			}))
		}
	}
}

func TestRanksFloodEachOther(t *testing.T) {
	n := scaled(1500)
	everywhere(t, 2, func(c *mpi.Comm) error {
		e := open(c, handlers{
			"echo": func(e *am.Endpoint, m am.Message) { must.NoError(e.Send(m.Source, "sink", nil, m.Payload)) },
			"sink": ignore,
		})
		payload := make([]byte, 40000)
		for i := range n {
			must.NoError(e.Send((c.Rank()+1+i%3/2)%2, "echo", nil, payload[:4000+i%50/49*36000]))
		}
		must.NoError(e.Close())
		must.EqualValues(n, e.Profile()["sink"].Calls)
		return nil
	})
}

// A handler that sends to its own rank would wait for itself, were it paced.
func TestAHandlersSendNeverWaits(t *testing.T) {
	const n = 300
	everywhere(t, 1, func(c *mpi.Comm) error {
		var captured *am.Endpoint
		release := make(chan struct{})
		other := open(c, handlers{"sink": func(*am.Endpoint, am.Message) { <-release }})
		var flood func(depth int)
		flood = func(depth int) {
			if depth > 0 {
				flood(depth - 1)
				return
			}
			for i := range n {
				payload := make([]byte, 10000+i%2*10000)
				must.NoError(captured.Send(0, "sink", nil, payload))
				must.NoError(other.Send(0, "sink", nil, payload))
			}
			close(release)
		}
		captured = open(c, handlers{"sink": ignore, "flood": func(*am.Endpoint, am.Message) { flood(100) }})
		must.NoError(captured.Send(0, "flood", nil, nil))
		must.NoError(captured.Close())
		must.NoError(other.Close())
		must.EqualValues(2*n, captured.Profile()["sink"].Calls+other.Profile()["sink"].Calls)
		return nil
	})
}
