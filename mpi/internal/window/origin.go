package window

import (
	"cmp"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
	"github.com/nempi/nempi/lmt"
)

// The origin's half of an operation on a far part. The caller's slices never
// escape: unless they are on the heap already, they pass through borrowed memory.

// describe fills in op, and returns it. A literal would be built elsewhere and copied, which takes longer.
func describe(op *p2p.Op, mem []byte, rank int, tag int32, mode p2p.Mode) *p2p.Op {
	op.Set("", rank, int(tag), mode)
	op.Buf.SetDense(mem, layout.Byte)
	return op
}

// send sends a request, with up to writePiece bytes of data. It waits for room
// unless mode is Buffered. The caller has the turn.
func (s *state) send(rank int, r request, data []byte, mode p2p.Mode) error {
	message := s.parts[rank].lane.short[:]
	if requestBytes+len(data) > shortRequest {
		block := scratch.Get(requestBytes + len(data))
		defer block.Put()
		message = block.Bytes
	}
	copy(message, layout.BytesOf(&r))
	copy(message[requestBytes:], data)
	op := describe(new(p2p.Op), message[:requestBytes+len(data)], rank, requestTag, mode)
	if mode == p2p.Buffered {
		return s.channel.Detach(op)
	}
	return s.channel.Send(op)
}

// A question is a request whose reply is due.
type question struct {
	rank int
	tag  int32
	sent uint64 // the lane's count when it was asked
}

// ask sends a request that has a reply. The caller has the turn.
func (s *state) ask(rank int, r request, data []byte, mode p2p.Mode) (question, error) {
	l := s.parts[rank].lane
	l.tag = l.tag%p2p.MaxTag + 1
	r.tag = l.tag
	return question{rank, r.tag, l.sent.Load()}, s.send(rank, r, data, mode)
}

// receive fills dst with the reply to q.
func (s *state) receive(dst []byte, q question) error {
	var status p2p.Status
	if mem, ok := onHeap(dst); ok {
		err := s.channel.Recv(describe(new(p2p.Op), mem, q.rank, q.tag, p2p.Receive), &status)
		return s.answered(q, len(dst), &status, err)
	}
	block := scratch.Get(len(dst))
	defer block.Put()
	err := s.channel.Recv(describe(new(p2p.Op), block.Bytes, q.rank, q.tag, p2p.Receive), &status)
	if err = s.answered(q, len(dst), &status, err); err == nil {
		copy(dst, block.Bytes)
	}
	return err
}

// answered judges the receive of a reply, which also shows that the earlier requests have applied.
func (s *state) answered(q question, size int, status *p2p.Status, err error) error {
	if err != nil {
		return err
	}
	if status.Bytes != size {
		return errOutside
	}
	s.parts[q.rank].lane.confirm(q.sent)
	return nil
}

// answer waits for the reply to anything but a Get.
func (s *state) answer(q question) (uint64, error) {
	var r reply
	if err := s.receive(layout.BytesOf(&r), q); err != nil {
		return 0, err
	}
	return r.value, r.refusal.err()
}

// call is ask and answer. Other operations go on while it waits.
func (s *state) call(rank int, r request, data []byte) (uint64, error) {
	l := s.parts[rank].lane
	l.join(nil)
	q, err := s.ask(rank, r, data, 0)
	l.end()
	if err != nil {
		return 0, err
	}
	return s.answer(q)
}

// callParking is call for a request that may wait for a lock or a ledger, until withdraw ends that.
func (s *state) callParking(rank int, r request, data []byte) error {
	l := s.parts[rank].lane
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing() {
		return errFreed
	}
	l.parked++
	s.mu.Unlock()
	_, err := s.call(rank, r, data)
	s.mu.Lock()
	l.parked--
	return err
}

// withdraw has the far parts refuse what a closing rank waits for.
func (s *state) withdraw() (err error) {
	for rank := range s.parts {
		l := s.parts[rank].lane
		s.mu.Lock()
		waits := l != nil && l.parked > 0
		s.mu.Unlock()
		if waits {
			_, callErr := s.call(rank, request{verb: verbLeave}, nil)
			err = cmp.Or(err, callErr)
		}
	}
	return err
}

// askFlush returns a question with no tag if every request is known to have applied.
func (s *state) askFlush(rank int) (question, error) {
	l := s.parts[rank].lane
	l.join(nil)
	defer l.end()
	if l.unapplied() == 0 {
		return question{}, nil
	}
	return s.ask(rank, request{verb: verbFlush}, nil, 0)
}

// flushAll asks every far part before it waits for any. It comes before a collective,
// so once a rank has failed it waits for nobody.
func (s *state) flushAll() (failure error) {
	if err := s.checkWhole(); err != nil {
		return err
	}
	var asked []question
	for rank := 0; s.anyFar && rank < len(s.parts); rank++ {
		if s.parts[rank].lane == nil {
			continue
		}
		if q, err := s.askFlush(rank); err != nil {
			failure = err
		} else if q.tag != 0 {
			asked = append(asked, q)
		}
	}
	for _, q := range asked {
		_, err := s.answer(q)
		failure = cmp.Or(failure, err)
	}
	return failure
}

// drain returns once every request has applied. The caller has the turn.
func (s *state) drain(rank int) error {
	if s.parts[rank].lane.unapplied() == 0 {
		return nil
	}
	q, err := s.ask(rank, request{verb: verbFlush}, nil, 0)
	if err == nil {
		_, err = s.answer(q)
	}
	return err
}

func (s *state) writeInTurn(rank int, r request, src []byte) error {
	l := s.parts[rank].lane
	l.join(nil)
	defer l.end()
	return s.write(rank, r, src)
}

// write sends src in requests like r, which have no reply. The caller has the turn.
func (s *state) write(rank int, r request, src []byte) error {
	if done, err := s.drainAndCopy(r.verb, src, rank, r.at); done {
		return err
	}
	for l := s.parts[rank].lane; len(src) > 0; {
		if l.unapplied() >= maxUnapplied {
			if err := s.drain(rank); err != nil {
				return err
			}
		}
		n := len(src)
		if n > writePiece {
			n = pieceFor(s.own.width)
		}
		if err := s.send(rank, r, src[:n], 0); err != nil {
			return err
		}
		l.sent.Add(costOf(src[:n]))
		r.at, src = r.at+n, src[n:]
	}
	return nil
}

func (s *state) readInTurn(rank, at int, dst []byte) error {
	l := s.parts[rank].lane
	l.join(nil)
	if len(dst) > shortRead {
		defer l.end()
		return s.read(rank, at, dst)
	}
	q, err := s.ask(rank, request{verb: verbGet, at: at, a: uint64(len(dst))}, nil, 0)
	l.end()
	if err != nil {
		return err
	}
	return s.receive(dst, q)
}

// read fills dst from a far part. The caller has the turn.
func (s *state) read(rank, at int, dst []byte) error {
	if done, err := s.drainAndCopy(verbGet, dst, rank, at); done {
		return err
	}
	piece := readPiece
	if _, ok := onHeap(dst); ok {
		piece = len(dst)
	}
	for len(dst) > 0 {
		n := min(len(dst), piece)
		q, err := s.ask(rank, request{verb: verbGet, at: at, a: uint64(n)}, nil, 0)
		if err == nil {
			err = s.receive(dst[:n], q)
		}
		if err != nil {
			return err
		}
		at, dst = at+n, dst[n:]
	}
	return nil
}

// direct reports whether a request should be a direct copy instead. The caller has the turn.
func (p *part) direct(v verb, size int) bool {
	return size >= lmt.MinDirect && v != verbAccumulate && p.address != 0 && !p.lane.indirect
}

// drainAndCopy is copyDirectly behind the earlier requests.
func (s *state) drainAndCopy(v verb, buf []byte, rank, at int) (done bool, err error) {
	if !s.parts[rank].direct(v, len(buf)) {
		return false, nil
	}
	// A failed rank's pid may be another process's by now.
	if err := cmp.Or(s.drain(rank), s.checkAlive(rank)); err != nil {
		return true, err
	}
	return s.copyDirectly(v, buf, rank, at), nil
}

// copyDirectly does a long Put or Get through the kernel, with no help from the
// target. If it returns false, requests must do all of it. The caller has the
// turn, and its earlier requests have applied.
func (s *state) copyDirectly(v verb, buf []byte, rank, at int) bool {
	p := &s.parts[rank]
	mem, ok := onHeap(buf)
	if !ok || !p.direct(v, len(mem)) {
		return false
	}
	remote, ok := s.engine.Reach(int(s.handle.members[rank]))
	for done := 0; ok && done < len(mem); done += copyStep {
		piece, address := mem[done:min(done+copyStep, len(mem))], p.address+uint64(at+done)
		if v == verbGet {
			ok = remote.Read(piece, address) == nil
		} else {
			ok = remote.Write(address, piece) == nil
		}
	}
	p.lane.indirect = !ok
	return ok
}
