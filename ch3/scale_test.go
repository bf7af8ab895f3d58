package ch3

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/ch3/p2p"
)

// A message wakes only the probes that it matches, so that n of them cost n, and not n squared.
func TestAMessageAnswersOnlyItsOwnProbes(t *testing.T) {
	const probes = 200
	ranks := newJob(t, 2, nil)
	var all sync.WaitGroup
	for tag := range probes {
		all.Go(func() {
			claim, _, err := ranks[1].Probe(receiveOp(nil, 0, tag/2), true)
			assert.NoError(t, err)
			assert.Equal(t, tag/2, claim.Status().Bytes)
		})
	}
	waiting := func(n int) { pollUntil(ranks[1], func(e *Engine) bool { return len(e.probes.All()) == n }) }
	for tag := range probes / 2 {
		waiting(probes - 2*tag)
		send(t, ranks[0], noise[:tag], 1, tag)
	}
	all.Wait()
}

// The queue of acknowledgements is not moved up each time that a few have left.
func TestWaitingControlPacketsStayInPlace(t *testing.T) {
	const messages = 5000
	ranks, op := steppedJob(t, 2), sendOp(nil, 1, 0)
	op.Mode = p2p.Synchronous
	for range messages {
		ranks[0].Isend(op)
		pollPackets(ranks[1])
	}
	for range messages {
		ranks[1].Irecv(receiveOp(nil, 0, 0))
	}
	p := ranks[1].engine.peers[0]
	waiting, last := len(p.control), &p.control[len(p.control)-1]
	inspect(ranks[0], func(*Engine) {})
	inspect(ranks[1], func(*Engine) {})
	require.Less(t, len(p.control), waiting)
	require.Same(t, last, &p.control[len(p.control)-1])
	finish(t, ranks)
}
