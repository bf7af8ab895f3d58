package window

import (
	"cmp"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
)

// The origin's half of an operation on a far part. The caller's bytes pass
// through borrowed memory a piece at a time, so its slices never escape.

var errOutside = errs.New(errs.Arg, "the target refused an access outside its window")

func sending(mem []byte, rank, tag int) *p2p.Op {
	return &p2p.Op{Buf: layout.Dense(mem, layout.Byte), Rank: rank, Tag: tag}
}

func receiving(mem []byte, rank, tag int) *p2p.Op {
	return &p2p.Op{Buf: layout.Dense(mem, layout.Byte), Rank: rank, Tag: tag, Mode: p2p.Receive}
}

func (s *state) nextTag() int32 { return int32(s.tags.Add(1)%p2p.MaxTag) + 1 }

// send sends a request, with up to writePiece bytes of data.
func (s *state) send(rank int, r request, data []byte) error {
	block := scratch.Get(requestBytes + len(data))
	defer block.Put()
	copy(block.Bytes, layout.BytesOf(&r))
	copy(block.Bytes[requestBytes:], data)
	return s.channel.Send(sending(block.Bytes, rank, requestTag))
}

// receive fills dst with the reply that has the given tag.
func (s *state) receive(dst []byte, rank int, tag int32) error {
	block := scratch.Get(len(dst))
	defer block.Put()
	var status p2p.Status
	err := s.channel.Recv(receiving(block.Bytes, rank, int(tag)), &status)
	return deliver(dst, block, status, err)
}

func deliver(dst []byte, block *scratch.Block, status p2p.Status, err error) error {
	if err != nil {
		return err
	}
	if status.Bytes != len(dst) {
		return errOutside
	}
	copy(dst, block.Bytes)
	return nil
}

// A question is a request whose reply is due.
type question struct {
	rank    int
	tag     int32
	written uint64 // the lane's count when it was asked
}

// ask sends a request that has a reply. The caller has the turn.
func (s *state) ask(rank int, r request, data []byte) (question, error) {
	r.tag = s.nextTag()
	return question{rank, r.tag, s.parts[rank].lane.written}, s.send(rank, r, data)
}

// answer waits for a reply, which also shows that the earlier writes have applied.
func (s *state) answer(q question) (uint64, error) {
	var r reply
	if err := s.receive(layout.BytesOf(&r), q.rank, q.tag); err != nil {
		return 0, err
	}
	s.parts[q.rank].lane.confirm(q.written)
	switch {
	case r.outside:
		return 0, errOutside
	case r.closing:
		return 0, errClosing
	}
	return r.value, nil
}

// call is ask and answer. Other operations go on while it waits.
func (s *state) call(rank int, r request, data []byte) (uint64, error) {
	t := s.parts[rank].lane.join()
	t.wait()
	q, err := s.ask(rank, r, data)
	t.end()
	if err != nil {
		return 0, err
	}
	return s.answer(q)
}

// askFlush returns a question with no tag if every write is known to have applied.
func (s *state) askFlush(rank int) (question, error) {
	l := s.parts[rank].lane
	t := l.join()
	t.wait()
	defer t.end()
	if l.applied.Load() == l.written {
		return question{}, nil
	}
	return s.ask(rank, request{verb: verbFlush}, nil)
}

// flushAll asks every far part before it waits for any.
func (s *state) flushAll() (failure error) {
	var asked []question
	for rank := 0; s.served && rank < len(s.parts); rank++ {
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

// write sends src in requests like r, which have no reply.
func (s *state) write(t turn, rank int, r request, src []byte) error {
	t.wait()
	defer t.end()
	for l := t.lane; len(src) > 0; {
		if l.written-l.applied.Load() >= maxUnapplied {
			q, err := s.ask(rank, request{verb: verbFlush}, nil)
			if err == nil {
				_, err = s.answer(q)
			}
			if err != nil {
				return err
			}
		}
		n := min(len(src), writePiece)
		if err := s.send(rank, r, src[:n]); err != nil {
			return err
		}
		l.written += uint64(requestBytes + n)
		r.at, src = r.at+n, src[n:]
	}
	return nil
}

// read fills dst from a far part.
func (s *state) read(t turn, rank, at int, dst []byte) error {
	t.wait()
	if len(dst) > shortRead {
		defer t.end()
		return s.readLong(rank, at, dst)
	}
	q, err := s.ask(rank, request{verb: verbGet, at: at, a: uint64(len(dst))}, nil)
	t.end()
	if err != nil {
		return err
	}
	return s.receive(dst, rank, q.tag)
}

// readLong asks for each piece before it copies out the one before.
func (s *state) readLong(rank, at int, dst []byte) (err error) {
	var arriving *scratch.Block
	var arrival ch3.Request
	for asked := 0; asked == 0 || arriving != nil; asked += readPiece {
		previous, previousArrival := arriving, arrival
		if arriving = nil; asked < len(dst) && err == nil {
			arriving = scratch.Get(min(readPiece, len(dst)-asked))
			r := request{verb: verbGet, tag: s.nextTag(), at: at + asked, a: uint64(len(arriving.Bytes))}
			arrival = s.channel.Irecv(receiving(arriving.Bytes, rank, int(r.tag)))
			if err = s.send(rank, r, nil); err != nil {
				arrival.Cancel()
			}
		}
		if previous != nil {
			status, waitErr := previousArrival.Wait()
			err = cmp.Or(err, deliver(dst[asked-readPiece:][:len(previous.Bytes)], previous, status, waitErr))
			previous.Put()
		}
	}
	return err
}
