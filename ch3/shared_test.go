package ch3

import (
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/nemesis"
)

func alloc(t require.TestingT, c *Channel, size int) []byte {
	mem, err := c.engine.heap.Alloc(size, true)
	require.NoError(t, err)
	return mem
}

// A shape lays size bytes, a multiple of 8, over memory of twice as many.
type shape struct {
	name    string
	regular bool
	over    func(mem []byte, size int) (layout.Buffer, error)
}

var shapes = []shape{
	{"dense", true, func(mem []byte, size int) (layout.Buffer, error) {
		return layout.Dense(mem[3:][:size], layout.Byte), nil
	}},
	{"strided", true, func(mem []byte, size int) (layout.Buffer, error) {
		return layout.Strided(mem[5:], layout.Byte, size/8, 8, 13)
	}},
	{"nested", true, func(mem []byte, size int) (layout.Buffer, error) {
		item, err := layout.Vector(2, 4, 7, layout.InExtents, layout.Byte)
		if err != nil {
			return layout.Buffer{}, err
		}
		return layout.Typed(mem, size/8, item)
	}},
	{"descending", false, func(mem []byte, size int) (layout.Buffer, error) {
		item, err := layout.Indexed([]int{size / 2, size / 2}, []int{size, 1}, layout.InExtents, layout.Byte)
		if err != nil {
			return layout.Buffer{}, err
		}
		return layout.Typed(mem, 1, item)
	}},
}

// An end is one side's memory and its layout.
type end struct {
	shape
	inArena bool
}

func (e end) String() string { return fmt.Sprintf("%s, in an arena: %v", e.name, e.inArena) }

func (e end) make(t *testing.T, c *Channel, size int) ([]byte, layout.Buffer) {
	mem := make([]byte, 2*size)
	if e.inArena {
		mem = alloc(t, c, 2*size)
	}
	buf, err := e.over(mem, size)
	require.NoError(t, err)
	return mem, buf
}

func TestEveryPairingOfHeapArenaAndView(t *testing.T) {
	var ends []end
	for _, s := range shapes {
		ends = append(ends, end{s, false}, end{s, true})
	}
	sizes := []int{EagerLimit, EagerLimit + 8, lmt.MinDirect - 8, lmt.MinDirect, 2<<20 + 8}
	if testing.Short() {
		sizes = sizes[:2]
	}
	for _, size := range sizes {
		for i, from := range ends {
			for j, to := range ends {
				if size > lmt.MinDirect && (i+j)%5 != 0 {
					continue
				}
				ranks, what := steppedJob(t, 2), fmt.Sprintf("%d bytes from %v to %v", size, from, to)
				_, src := from.make(t, ranks[0], size)
				got, dst := to.make(t, ranks[1], size)
				want, model := end{shape: to.shape}.make(t, nil, size)
				src.Unpack(noise[:size], 0)
				model.Unpack(noise[:size], 0)

				ranks[0].Isend(&p2p.Op{Buf: src, Rank: 1})
				if (i+j)%2 == 0 {
					settle(ranks...) // so that the message is unexpected
				}
				ranks[1].Irecv(&p2p.Op{Buf: dst, Mode: p2p.Receive})
				finish(t, ranks)
				require.True(t, bytes.Equal(want, got), what)
				shared := size > EagerLimit && (from.inArena && from.regular || to.inArena && to.regular)
				require.Equal(t, shared, sentBy(ranks[0]).Shared.Messages == 1, what)
			}
		}
	}
}

func TestEachSideCopiesHalfBetweenArenas(t *testing.T) {
	const size = 64 << 10
	ranks := steppedJob(t, 2)
	src, dst := alloc(t, ranks[0], size), alloc(t, ranks[1], size)
	copy(src, noise)
	ranks[1].Irecv(receiveOp(dst, 0, 0))
	ranks[0].Isend(sendOp(src, 1, 0))
	inspect(ranks[1], func(*Engine) {})
	pulled := len(bytes.TrimRight(dst, "\x00"))
	require.InEpsilon(t, size/2, pulled, 0.15)
	require.Equal(t, src[:pulled], dst[:pulled])
	inspect(ranks[0], func(*Engine) {})
	require.Equal(t, src, dst)
	finish(t, ranks)
}

func TestSharedCopyOfPartOfAMessage(t *testing.T) {
	ranks := steppedJob(t, 2)
	src, dst := alloc(t, ranks[0], 1<<20), alloc(t, ranks[1], 1<<20)
	copy(src, noise)
	const room = 100<<10 + 1
	received := ranks[1].Irecv(receiveOp(dst[:room], 0, 0))
	ranks[0].Isend(sendOp(src, 1, 0))
	finish(t, ranks)
	_, err := received.Wait()
	require.ErrorIs(t, err, errs.Truncated)
	require.True(t, bytes.Equal(append(bytes.Clone(noise[:room]), make([]byte, len(dst)-room)...), dst))
}

func TestThePipelineIsTriedForArenasToo(t *testing.T) {
	const size, messages = 64 << 10, 100
	ranks := steppedJob(t, 2)
	src, dst := alloc(t, ranks[0], size), alloc(t, ranks[1], size)
	for i := range messages {
		copy(src, noise[i:])
		ranks[1].Irecv(receiveOp(dst, 0, 0))
		ranks[0].Isend(sendOp(src, 1, 0))
		finish(t, ranks)
		require.True(t, bytes.Equal(src, dst), "message %d", i)
	}
	sent := sentBy(ranks[0])
	require.Positive(t, sent.Shared.Messages)
	require.Positive(t, sent.Pipelined.Messages)
	require.EqualValues(t, messages, sent.Shared.Messages+sent.Pipelined.Messages)
}

func TestOffsetsFromAnotherRankAreChecked(t *testing.T) {
	const size = 64 << 10
	grid := func(block, count, stride int) []byte {
		g := layout.Grid{Block: block}
		g.Loops[0].Count, g.Loops[0].Stride = count, stride
		return layout.BytesOf(&g)
	}
	for name, c := range map[string]struct {
		kind  uint8
		shift uint64
		grid  []byte
	}{
		"in no arena":            {packet.KindRTS, 1 << 40, nil},
		"over the arena's end":   {packet.KindRTS, 4<<20 - size/2, nil},
		"a grid that is too far": {packet.KindRTS, 0, grid(size/2, 2, 1<<30)},
		"a grid that is short":   {packet.KindRTS, 0, grid(8, 2, 16)},
		"a grid that descends":   {packet.KindRTS, 0, grid(size/2, 2, -size)},
		"a grid that overflows":  {packet.KindRTS, 0, grid(8, 1<<40, 1<<40)},
		"a gift that was kept":   {packet.KindGift, 0, nil},
		"a gift in no arena":     {packet.KindGift, 1 << 40, nil},
	} {
		ranks, dst := steppedJob(t, 2), make([]byte, size)
		var source lmt.End
		src := layout.Dense(alloc(t, ranks[0], size), layout.Byte)
		copy(src.Span(), noise)
		ranks[0].engine.mover.Describe(&source, &src)
		if c.kind == packet.KindGift {
			source.Address = uint64(ranks[0].engine.heap.Locate(src.Span()))
		}
		received := ranks[1].Irecv(receiveOp(dst, 0, 0))
		inspect(ranks[1], func(e *Engine) {
			pkt := packet.RTS{Size: size, Count: size, Address: source.Address + c.shift}
			h := nemesis.Header{Context: FirstContext, Kind: c.kind, Sig: uint64(layout.Byte.Sig())}
			(*driver)(e).Deliver(0, &h, append(bytes.Clone(layout.BytesOf(&pkt)), c.grid...))
		})
		_, err := received.Wait()
		require.ErrorContains(t, err, "makes no sense", name)
		require.Equal(t, make([]byte, size), dst, name)
	}
}

func TestTakeOfALongMessageAllocatesOnItsOwnGoroutine(t *testing.T) {
	const size = maxGrowth + 1
	ranks := steppedJob(t, 2)
	sent := ranks[0].Isend(sendOp(noise[:size], 1, 3))
	op := receiveOp(nil, 0, p2p.AnyTag)
	op.Mode, op.Grower = op.Mode|p2p.Taking, (*heapGrower)(ranks[1].engine.heap)
	first := ranks[1].Irecv(op)
	settle(ranks...)
	require.False(t, first.Pending())
	require.Empty(t, first.request().op.Buf.Span(), "the poller has allocated nothing")
	require.True(t, sent.Pending())

	ranks = newJob(t, 2, nil)
	sent = ranks[0].Isend(sendOp(noise[:size], 1, 3))
	var status p2p.Status
	block, err := ranks[1].Take(receiveOp(nil, p2p.AnySource, p2p.AnyTag), &status)
	require.NoError(t, errors.Join(err, outcome(sent)))
	require.Equal(t, p2p.Status{Tag: 3, Count: size, Bytes: size}, status)
	require.True(t, bytes.Equal(noise[:size], block))
	require.NoError(t, ranks[1].engine.heap.Release(block))
}

func TestPlainReceiveCopiesAGiftInPieces(t *testing.T) {
	const size = 3*openPiece + 1
	ranks, dst := steppedJob(t, 2), make([]byte, size)
	block := alloc(t, ranks[0], size)
	copy(block, noise)
	ref := ranks[0].engine.heap.Locate(block)
	require.NoError(t, ranks[0].Give(sendOp(block, 1, 0)))
	settle(ranks[1])
	received := ranks[1].Irecv(receiveOp(dst, 0, 0))
	require.True(t, received.Pending(), "the lock is not held for all of it")
	settle(ranks[1])
	require.True(t, bytes.Equal(noise[:size], dst))
	finish(t, ranks)
	require.Equal(t, ref, ranks[0].engine.heap.Locate(alloc(t, ranks[0], size)), "the block is free again")
}
