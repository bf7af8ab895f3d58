package soak

import (
	"encoding/binary"
	"sync/atomic"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/am"
	"github.com/nempi/nempi/tests/jobtest"
)

// A header tells a handler what its payload must be, and how often to pass it on.
type header struct {
	Serial     int64 // among the sender's messages to this rank; 0 in one that was passed on
	Size, Seed int64
	Hops       int64
}

func (h header) encode() []byte { return ok(binary.Append(nil, binary.LittleEndian, h)) }

type endpoint struct {
	*am.Endpoint
	c       *mpi.Comm
	sent    []int64      // the last serial for each rank; the lane's
	got     []int64      // the last serial from each rank; the handler's
	handled atomic.Int64 // in this step
	calls   int64        // in all steps; the lane's
}

func openEndpoint(c *mpi.Comm) *endpoint {
	e := &endpoint{c: c, sent: make([]int64, c.Size()), got: make([]int64, c.Size())}
	e.Endpoint = ok(am.Open(c, map[string]am.Handler{"check": e.handle}))
	return e
}

func (e *endpoint) handle(self *am.Endpoint, m am.Message) {
	var h header
	ok(binary.Decode(m.Header, binary.LittleEndian, &h))
	match(jobtest.Pattern(int(h.Size), int(h.Seed)), m.Payload)
	if h.Serial != 0 {
		e.got[m.Source]++
		must.Equal(e.got[m.Source], h.Serial, "a sender's order")
	}
	if h.Hops > 0 {
		h.Serial, h.Hops = 0, h.Hops-1
		check(self.Send(int(h.Seed+h.Hops)%e.c.Size(), "check", h.encode(), m.Payload))
	}
	e.handled.Add(1)
}

// handlers sends active messages, some of which cause more. Quiesce must wait for them all.
func (l *lane) handlers() {
	e, fresh := l.endpoint, l.oneIn(5)
	if fresh {
		e = openEndpoint(l.all)
	}
	const slots = 32
	c, w, count := e.c, pick(l.rng, l.windows...).bytes, 1+l.rng.IntN(slots)
	var reqs []mpi.Request
	var due int64
	for i := range count {
		from, to, way := l.rng.IntN(c.Size()), l.rng.IntN(c.Size()), l.rng.IntN(3)
		n, hops := l.size([]int{maxSize / 4, maxSize / 4, windowBytes / slots}[way]), int64(l.rng.IntN(3))
		due += 1 + hops
		if from != c.Rank() {
			continue
		}
		e.sent[to]++
		h, payload := header{e.sent[to], int64(n), int64(l.key + i), hops}.encode(), l.outgoing(n, i)
		switch way {
		case 0:
			check(e.Send(to, "check", h, payload))
		case 1:
			sent, handled := e.Post(to, "check", h, mpi.Strided(spread(payload, 1, 2), n, 1, 2))
			reqs = append(reqs, sent, handled)
		default:
			check(e.SendTo(w, to, i*(windowBytes/slots), "check", h, payload))
		}
		clear(payload)
	}
	if fresh {
		check(mpi.WaitAll(reqs...))
		check(e.Close())
	} else {
		check(e.Quiesce())
	}
	handled := e.handled.Swap(0)
	e.calls += handled
	must.Equal(e.calls, e.Profile()["check"].Calls)
	must.Equal(due, ok(mpi.AllreduceValue(c, handled, mpi.Sum)), "messages handled")
	check(mpi.WaitAll(reqs...))
}
