package ch3

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/lmt"
)

func TestSenderBypassesWhenTheReceiverAsks(t *testing.T) {
	if !hw.CanBypass() {
		t.Skip("this build or processor has no stores that go past the caches")
	}
	for _, c := range []struct{ size, room int }{
		{eagerLimit + 1, eagerLimit + 1}, {midSize + 1, midSize + 1}, {1<<20 + 77, 1<<20 + 77}, {1 << 20, midSize + 3},
	} {
		ranks, mem := steppedJob(t, 2), make([]byte, c.room+hw.Line)
		inspect(ranks[1], func(e *Engine) {
			n := e.neighbour(e.peer(0))
			for range 10 {
				n.Record(lmt.Pipelined, c.room, time.Hour)
			}
			for range 10 {
				n.Record(lmt.Bypassed, c.room, time.Microsecond)
			}
		})
		sent := ranks[0].Start(sendOp(noise[3:][:c.size], 1, 0))
		keepOffer(ranks[1]) // so that no head start brings the bytes
		ranks[1].Start(receiveOp(mem[:c.room], 0, 0))
		pollPackets(ranks[0])
		require.Equal(t, lmt.Bypassed, sent.r.chosen, "%+v", c)
		finish(t, ranks)
		require.EqualValues(t, 1, ranks[0].engine.Stats().Pipelined, "%+v", c)
		require.True(t, bytes.Equal(noise[3:][:c.room], mem[:c.room]), "%+v", c)
		require.Equal(t, make([]byte, hw.Line), mem[c.room:], "%+v", c)
	}
}
