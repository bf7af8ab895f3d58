package ch3

import (
	"bytes"

	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/progress"
)

// The calls in this file are for services, whose protocols are made of short
// messages of bytes. Ranks and tags must be valid.

// MaxShort is the longest message that SendShort takes. A longer one never
// waits at its receiver: it stays in the sender's memory until it has matched.
const MaxShort = eagerLimit

// SendShort sends data without waiting. It copies data if that cannot leave at once.
func (c *Channel) SendShort(data []byte, to, tag int) error {
	e := c.engine
	e.loop.Lock()
	if c.put(data, layout.Byte, len(data), to, tag) {
		e.loop.Unlock()
		return nil
	}
	defer e.leave()
	r := c.start(&Op{Buf: layout.Dense(data, layout.Byte), Rank: to, Tag: tag}, never)
	if r.done {
		_, err := e.spend(r)
		return err
	}
	// No other rank reads a message this short by its address, so it may move.
	r.op.Buf.SetDense(bytes.Clone(data), layout.Byte)
	r.detached, r.watched = true, true
	return nil
}

// ReceiveShort waits, as a Standing receive, for a message with the given tag
// from any rank. It returns the sender and the length. A caller that is quick
// expects to call again within microseconds.
func (c *Channel) ReceiveShort(dst []byte, tag int, quick bool) (from, n int, err error) {
	e := c.engine
	e.loop.Lock()
	r := c.receiveBytes(dst, AnySource, tag, Receive|Standing)
	if quick && !r.done {
		w := e.loop.NewWaiter()
		w.Role = progress.Server
		for r.watch(w); !r.done; {
			if len(e.probers) == 0 {
				e.loop.AwaitAndReturn(w)
			} else {
				// A probe is no unfinished work, so the background goroutine would
				// not poll for it: it must be handed the job back.
				e.loop.Await(w)
			}
		}
		e.loop.Recycle(w)
	}
	status, err := e.wait(r.handle())
	e.leave()
	return status.Source, status.Bytes, err
}

// Expect starts a receive into dst. It cannot be cancelled, so a
// program that is handed it cannot make later ones match the wrong message.
func (c *Channel) Expect(dst []byte, from, tag int) Request {
	e := c.engine
	e.loop.Lock()
	r := c.receiveBytes(dst, from, tag, Receive)
	r.stage = stageNone // Cancel goes by the stage, and matching by the index
	handle := r.handle()
	e.leave()
	return handle
}

// receiveBytes is start for a receive of bytes, without the copying of an Op.
func (c *Channel) receiveBytes(dst []byte, from, tag int, mode Mode) *request {
	e := c.engine
	if c.closed || e.detour {
		return c.start(&Op{Buf: layout.Dense(dst, layout.Byte), Rank: from, Tag: tag, Mode: mode}, blocking)
	}
	e.pending++
	r := e.takeRequest()
	r.channel, r.op.Call, r.op.Rank, r.op.Tag, r.op.Mode = c, "", from, tag, mode
	r.op.Buf.SetDense(dst, layout.Byte)
	e.startReceive(r, key{c.context, int32(from), int32(tag)})
	return r
}

// Succeeded returns a request that is complete, and not yet spent.
func (e *Engine) Succeeded() Request {
	e.loop.Lock()
	r := e.takeRequest()
	r.done, r.status = true, NoStatus()
	handle := r.handle()
	e.loop.Unlock()
	return handle
}
