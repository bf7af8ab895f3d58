package am

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
)

// A server is the receiving half of an endpoint. Only its goroutine touches it.
type server struct {
	*Endpoint
	inside bool   // a handler has been called, and has not returned
	number uint32 // that handler's
	source int    // and its message's
}

// serve handles messages until Close stops it or the job fails.
func (e *Endpoint) serve() {
	s := server{Endpoint: e}
	defer close(e.stopped)
	defer func() {
		if !s.inside {
			return
		}
		how := "ended its goroutine"
		if value := recover(); value != nil {
			how = fmt.Sprintf("panicked: %v", value)
		}
		e.world().Abort(1, fmt.Sprintf("failed: its handler %q, given a message from rank %d, %s\n\n%s", e.names[s.number], s.source, how, debug.Stack()))
	}()
	s.loop()
}

// loop receives frames and runs their handlers. It reports no error: if the engine has
// failed it returns, and every call of the program's reports that failure. If a sender
// has failed, only its message or its receipts are lost.
//
//go:noinline
func (s *server) loop() {
	var site [1]uintptr
	runtime.Callers(2, site[:])
	servingSite.Store(site[0])

	frame := make([]byte, maxFrame)
	next := p2p.Op{Buf: layout.Dense(frame, layout.Byte), Rank: p2p.AnySource, Tag: tagFrame, Mode: p2p.Receive | p2p.Standing}
	for {
		var status p2p.Status
		err := s.channel.Recv(&next, &status)
		if err != nil {
			if s.channel.Err() != nil {
				return
			}
			continue
		}
		from, n, p := status.Source, status.Bytes, prefixOf(frame)
		switch p.kind {
		case kindShort:
			end := prefixBytes + int(p.headerBytes)
			s.run(p.handler, from, frame[prefixBytes:end:end], frame[padded(end):n:n])
		case kindFlush:
		case kindStop:
			return
		default:
			err = s.runExtended(p, from, frame[:n:n])
		}
		for ; p.receipts > 0 && err == nil; p.receipts-- {
			err = s.sendCopy(frame[:1], from, tagReceipt)
		}
	}
}

func (s *server) run(number uint32, from int, header, payload []byte) {
	handler := s.handlers[number]
	s.inside, s.number, s.source = true, number, from
	began := hw.Ticks()
	handler(s.Endpoint, Message{from, header, payload})
	took := hw.Ticks() - began
	s.inside = false
	s.profile.add(number, len(header)+len(payload), took)
}

// runExtended gathers the parts of a message, and runs its handler.
func (s *server) runExtended(p prefix, from int, frame []byte) error {
	x := extentOf(frame)
	headerFits, payloadFits := x.inFrame()
	var header, payload []byte
	if headerFits {
		header = frame[extendedStart:][:x.headerBytes:x.headerBytes]
	} else {
		block := scratch.Get(x.headerBytes)
		defer block.Put()
		header = block.Bytes[:x.headerBytes:x.headerBytes]
		if err := s.receivePart(header, from); err != nil {
			return err
		}
	}
	if p.kind == kindLong {
		block := scratch.Get(x.payloadBytes)
		defer block.Put()
		payload = block.Bytes[:x.payloadBytes:x.payloadBytes]
	} else {
		payload = s.place(&x, p.handler, from)
	}
	switch {
	case p.kind == kindDeposited || len(payload) == 0:
	case payloadFits:
		copy(payload, frame[extendedStart+padded(x.headerBytes):])
	default:
		if err := s.receivePart(payload, from); err != nil {
			return err
		}
	}
	s.run(p.handler, from, header, payload)
	return nil
}

func (s *server) receivePart(dst []byte, from int) error {
	return s.channel.Recv(&p2p.Op{Buf: layout.Dense(dst, layout.Byte), Rank: from, Tag: tagPart, Mode: p2p.Receive}, new(p2p.Status))
}
