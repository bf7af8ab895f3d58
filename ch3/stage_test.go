package ch3

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/ch3/unexpected"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/seeded"
	"github.com/nempi/nempi/lmt"
)

func TestAWrongChangeOfStagePanics(t *testing.T) {
	for _, change := range [][2]stage{{stageFree, stageDone}, {stageDone, stageDone}, {stagePosted, stagePacking}, {stagePushed, stagePushing}} {
		require.Panics(t, func() { (&request{stage: change[0]}).enter(change[1]) }, "%v", change)
	}
}

// An operation is a send or a receive, as a test has started it.
type operation struct {
	Request
	from, to int
	mem      []byte
}

// Sends, receives, cancels and single polls come in any order, and direct copy
// may fail at any piece. Every change of stage is checked as it happens, and at the
// end each pair's messages must have met its receives in order.
func TestStagesUnderRandomInterleavings(t *testing.T) {
	const size = 3
	lengths := rapid.SampledFrom([]int{0, 8, unexpected.SmallLimit, EagerLimit - packet.IDBytes, EagerLimit, EagerLimit + 1, midSize, lmt.MinDirect, lmt.MinDirect + 5000})
	rank := rapid.IntRange(0, size-1)
	unseen := []stage{stageBacklog, stageAnnounced, stagePushing, stageHeld, stagePosted, stageMatched, stageUnpacking, stagePulling}
	lmt.AlwaysDirect = true
	defer func() { lmt.AlwaysDirect = false }()
	property := func(rt *rapid.T) {
		piecesLeft := rapid.IntRange(0, 30).Draw(rt, "pieces before direct copy fails")
		ranks := newJob(rt, size, heapCopier(func(bool) error {
			if piecesLeft--; piecesLeft < 0 {
				return errStopped
			}
			return nil
		}))
		for _, c := range ranks {
			c.engine.Stop()
		}
		var sends, receives []operation
		send := func(from, to, n int, mode p2p.Mode) {
			op := sendOp(noise[len(sends):][:n], to, 0)
			op.Mode = mode
			sends = append(sends, operation{ranks[from].Isend(op), from, to, op.Buf.Span()})
		}
		receive := func(from, to, n int) {
			mem := make([]byte, n)
			receives = append(receives, operation{ranks[to].Irecv(&p2p.Op{Buf: layout.Dense(mem, layout.Byte), Rank: from, Mode: p2p.Receive}), from, to, mem})
		}
		cancel := func(all *[]operation) func(*rapid.T) {
			return func(t *rapid.T) {
				if i := rapid.IntRange(1, 8).Draw(t, "how recent"); i <= len(*all) && (*all)[len(*all)-i].Cancel() {
					_, err := (*all)[len(*all)-i].Wait()
					require.ErrorIs(t, err, context.Canceled)
					*all = slices.Delete(*all, len(*all)-i, len(*all)-i+1)
				}
			}
		}
		rt.Repeat(map[string]func(*rapid.T){
			"send": func(t *rapid.T) {
				from, to, n, mode := rank.Draw(t, "from"), rank.Draw(t, "to"), lengths.Draw(t, "bytes"), rapid.SampledFrom([]p2p.Mode{0, p2p.Synchronous}).Draw(t, "mode")
				for range rapid.IntRange(1, 10).Draw(t, "messages") {
					send(from, to, n, mode)
				}
			},
			"receive": func(t *rapid.T) {
				from, to, n := rank.Draw(t, "from"), rank.Draw(t, "to"), max(lengths.Draw(t, "room"), lengths.Draw(t, "or more"))
				for range rapid.IntRange(1, 6).Draw(t, "receives") {
					receive(from, to, n)
				}
			},
			"cancel a send":    cancel(&sends),
			"cancel a receive": cancel(&receives),
			"poll":             func(t *rapid.T) { inspect(ranks[rank.Draw(t, "rank")], func(*Engine) {}) },
			"all poll": func(*rapid.T) {
				for _, c := range ranks {
					inspect(c, func(*Engine) {})
				}
			},
			"": func(*rapid.T) {
				for _, o := range slices.Concat(sends, receives) {
					unseen = slices.DeleteFunc(unseen, func(s stage) bool { return s == o.request().stage })
				}
			},
		})
		between := func(all []operation, from, to int) []operation {
			return slices.DeleteFunc(slices.Clone(all), func(o operation) bool { return o.from != from || o.to != to })
		}
		for pair := range size * size {
			from, to := pair/size, pair%size
			for surplus := len(between(sends, from, to)) - len(between(receives, from, to)); surplus != 0; {
				if surplus > 0 {
					receive(from, to, midSize)
					surplus--
				} else {
					send(from, to, lmt.MinDirect, 0)
					surplus++
				}
			}
		}
		finish(rt, ranks)
		for pair := range size * size {
			sent := between(sends, pair/size, pair%size)
			for i, r := range between(receives, pair/size, pair%size) {
				status, err := r.Wait()
				n := min(len(r.mem), len(sent[i].mem))
				require.Equal(rt, n < len(sent[i].mem), errors.Is(err, errs.Truncated), err)
				require.True(rt, status.Bytes == n && bytes.Equal(sent[i].mem[:n], r.mem[:n]), "message %d from %d to %d", i, r.from, r.to)
			}
		}
	}
	// Some stages are rare, so cases are drawn until each has been seen.
	seenAll := seeded.CheckUntil(t, property, func() bool { return len(unseen) == 0 })
	require.True(t, seenAll, "no request was seen in stages %v", unseen)
}
