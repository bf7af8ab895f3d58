package am

import (
	"fmt"
	"slices"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/task"
)

// An outgoing is a message on its way through a sending call. Its header is
// passed beside it, which lets that stay on the caller's stack.
type outgoing struct {
	prefix
	extent
	to      int
	payload layout.Buffer

	posted  bool        // by Post, which returns handled
	handled ch3.Request // completes after the handler
	inUse   bool        // the engine still reads the caller's payload
	sent    ch3.Request // completes when it no longer does
}

// Send has the named handler run on the rank to, with that header and payload. Both
// slices may be nil, and may be changed as soon as Send returns, as after MPI_Send. The
// handler may not have run by then. A send to [mpi.ProcNull] does nothing. An unknown
// handler or rank gives [mpi.ErrArg].
//
// Outside a handler, Send waits while about 1 MiB of this rank's messages to that rank
// are unhandled. With a payload of over 16 KiB, it also waits until the target has
// handled the messages before it. Inside a handler it copies the data, and never waits.
func (e *Endpoint) Send(to int, handler string, header, payload []byte) error {
	var m outgoing
	m.payload.SetDense(payload, layout.Byte)
	err := e.address(&m, to, handler)
	if err == nil && to != mpi.ProcNull {
		err = e.send(&m, header)
		if m.inUse {
			_, err = m.sent.Wait()
		}
	}
	if err != nil {
		return e.explainSend("Send", to, handler, err)
	}
	return nil
}

// Post is [Endpoint.Send] that returns two requests (MPI_Isend). sent completes once the
// payload may be changed, and handled once the handler has returned. An error comes out
// of both. Neither can be cancelled, and their statuses mean nothing.
//
// The handler gets the view's elements one after the other. The header may be changed as
// soon as Post returns. Like Send, Post waits while about 1 MiB of messages to that rank
// are unhandled; unlike Send, it does not wait for a long payload to be taken.
func (e *Endpoint) Post(to int, handler string, header []byte, payload mpi.View) (sent, handled mpi.Request) {
	view := (*layout.View)(&payload)
	m := outgoing{payload: *view.Buffer(), posted: true}
	err := e.address(&m, to, handler)
	if err == nil {
		err = view.Err()
	}
	if err == nil && to != mpi.ProcNull {
		err = e.send(&m, header)
	}
	if err != nil {
		err = e.explainSend("Post", to, handler, err)
		return mpi.Request(ch3.Failed(err)), mpi.Request(ch3.Failed(err))
	}
	if to == mpi.ProcNull {
		m.handled = e.succeeded()
	}
	if !m.inUse {
		return mpi.Request(e.succeeded()), mpi.Request(m.handled)
	}
	// The program could cancel the send itself, and the target would wait for ever.
	part := m.sent
	return mpi.Request(task.Go(e.channel.Engine(), func() error {
		_, err := part.Wait()
		return e.explainSend("Post", to, handler, err)
	})), mpi.Request(m.handled)
}

// succeeded returns a request that is complete, and not yet spent.
func (e *Endpoint) succeeded() ch3.Request { return e.channel.Isend(&p2p.Op{Rank: p2p.ProcNull}) }

// address checks what every sending call is given, and puts it in m.
func (e *Endpoint) address(m *outgoing, to int, handler string) error {
	if !e.exists() {
		return errNoEndpoint
	}
	number, known := e.number(handler)
	if !known {
		return errs.New(errs.Arg, "Open was given no such handler, only %q", e.names)
	}
	m.to, m.handler = to, number
	switch {
	case uint(to) < uint(len(e.targets)):
		return nil
	case to == mpi.ProcNull:
		return e.refusal()
	}
	return errs.New(errs.Arg, "rank %d is not in this communicator, whose ranks are 0 to %d", to, len(e.targets)-1)
}

// fewNames is how many can be compared in turn in less time than one is hashed.
const fewNames = 8

func (e *Endpoint) number(handler string) (number uint32, known bool) {
	if len(e.names) <= fewNames {
		i := slices.Index(e.names, handler)
		return uint32(i), i >= 0
	}
	number, known = e.numbers[handler]
	return number, known
}

// refusal returns errClosed if the caller may no longer send.
func (e *Endpoint) refusal() error {
	e.sending.Lock()
	defer e.sending.Unlock()
	if e.state == closed || e.state == closing && !insideHandler() {
		return errClosed
	}
	return nil
}

func (e *Endpoint) explainSend(call string, to int, handler string, cause error) error {
	if cause == nil {
		return nil
	}
	return e.explain(fmt.Sprintf("%s to rank %d, handler %q", call, to, handler), cause)
}

// send starts m on its way. It waits only for flow control.
func (e *Endpoint) send(m *outgoing, header []byte) error {
	t, size := &e.targets[m.to], m.payload.Size()
	e.sending.Lock()
	defer e.sending.Unlock()
	if e.state != open || len(t.batches) >= maxBatches {
		if err := e.admit(t); err != nil {
			return err
		}
	}
	if !t.unflushed {
		t.unflushed, e.unflushed = true, append(e.unflushed, m.to)
	}
	endsBatch := t.charge(len(header), size)
	if endsBatch {
		m.receipts++
	}
	if m.posted {
		m.receipts++
	}

	var err error
	if start := prefixBytes + padded(len(header)); m.kind == kindShort && size <= maxFrame-start {
		m.prefix.headerBytes = uint16(len(header))
		m.prefix.put(e.frame)
		copy(e.frame[prefixBytes:], header)
		pack(e.frame[start:start+size], &m.payload)
		err = e.sendCopy(e.frame[:start+size], m.to, tagFrame)
	} else {
		err = e.sendExtended(m, header)
	}
	if err != nil {
		return err
	}

	if m.posted {
		m.handled = e.expectReceipt(m.to)
	}
	if endsBatch {
		t.endBatch(e.expectReceipt(m.to))
	}
	return nil
}

func pack(dst []byte, src *layout.Buffer) {
	if mem, dense := src.Contiguous(); dense {
		copy(dst, mem)
	} else {
		src.Pack(dst, 0)
	}
}

// sendExtended sends m's frame, and then the parts that do not fit in it.
func (e *Endpoint) sendExtended(m *outgoing, header []byte) error {
	size := m.payload.Size()
	if m.kind == kindShort {
		m.kind = kindLong
	}
	m.extent.headerBytes = len(header)
	if m.kind != kindDeposited {
		m.payloadBytes = size
	}
	m.prefix.put(e.frame)
	m.extent.put(e.frame)
	end := extendedStart
	headerFits, payloadFits := m.inFrame()
	if headerFits {
		end += padded(copy(e.frame[end:], header))
	}
	if payloadFits {
		pack(e.frame[end:end+size], &m.payload)
		end += size
	}
	err := e.sendCopy(e.frame[:end], m.to, tagFrame)
	if err == nil && !headerFits {
		err = e.sendOwned(append([]byte(nil), header...), m.to)
	}
	switch {
	case err != nil || payloadFits || size == 0:
		return err
	case insideHandler():
		owned := make([]byte, size)
		pack(owned, &m.payload)
		return e.sendOwned(owned, m.to)
	}
	m.inUse, m.sent = true, e.channel.Isend(&p2p.Op{Buf: m.payload, Rank: m.to, Tag: tagPart})
	return nil
}

// sendCopy sends data as it is now, and does not wait.
func (e *Endpoint) sendCopy(data []byte, to, tag int) error {
	var op p2p.Op
	op.Set("", to, tag, p2p.Buffered)
	op.Buf.SetDense(data, layout.Byte)
	return e.channel.Detach(&op)
}

// sendOwned sends a part that nothing else refers to.
func (e *Endpoint) sendOwned(part []byte, to int) error {
	return e.channel.Detach(&p2p.Op{Buf: layout.Dense(part, layout.Byte), Rank: to, Tag: tagPart})
}

// sendControl sends a frame that runs no handler. The caller holds e.sending.
func (e *Endpoint) sendControl(p prefix, to int) error {
	p.put(e.frame)
	return e.sendCopy(e.frame[:prefixBytes], to, tagFrame)
}
