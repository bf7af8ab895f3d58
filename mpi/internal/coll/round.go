package coll

import (
	"errors"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/internal/shmcoll"
)

// nobody is a rank with which an exchange moves nothing.
const nobody = ch3.ProcNull

// A round is one collective's use of its communicator. Its first error sticks,
// and from then on it starts nothing.
//
// An algorithm sees only the numbers 0 to size-1, which rank turns into the
// channel's ranks. So it can serve any root, or any subset of the members.
type round struct {
	channel  *ch3.Channel
	group    *shmcoll.Group // if set, the collective runs there
	hosts    *core.Hosts    // if set, the collective may go through leaders
	elem     *layout.Type
	me, size int
	origin   int     // what number 0 was before countFrom
	ranks    []int32 // each number's rank, if the round is among only some
	standIn  standIn // overrides one of ranks
	tag      int
	sendMode ch3.Mode // Synchronous shows that an algorithm needs no buffering
	checked  bool
	err      error
}

// begin takes a tag only if there will be messages, since other ranks may have
// gone straight to the shared-memory group, by core.Comm.FastPath.
func begin(c *core.Comm, elem *layout.Type, b *shmcoll.Group) round {
	channel := c.Collective()
	r := round{channel: channel, group: b, hosts: c.Hosts(), elem: elem, me: channel.Rank(), size: channel.Size(), checked: c.World().Place().Settings.Check}
	if b == nil || r.checked {
		r.tag = c.NextTag()
	}
	return r
}

// wrap brings a number that is less than one size out of range into it.
func (r *round) wrap(i int) int {
	switch {
	case i < 0:
		return i + r.size
	case i >= r.size:
		return i - r.size
	}
	return i
}

// orNobody returns i if it is in range.
func (r *round) orNobody(i int) int {
	if uint(i) < uint(r.size) {
		return i
	}
	return nobody
}

func (r *round) rank(i int) int {
	switch i = r.wrap(i + r.origin); {
	case r.ranks == nil:
		return i
	case i == r.standIn.number:
		return r.standIn.rank
	}
	return int(r.ranks[i])
}

// countFrom makes root number 0.
func (r *round) countFrom(root int) { r.origin, r.me = root, r.wrap(r.me-root) }

// useSecondTag keeps the messages of a collective's second algorithm from
// matching those of its first, should the ranks disagree on the length.
func (r *round) useSecondTag() { r.tag |= 1 }

func (r *round) fail(err error) {
	if r.err == nil {
		r.err = err
	}
}

// startSend returns a spent request if the message has left already.
func (r *round) startSend(src []byte, to int) ch3.Request {
	if r.err != nil || to == nobody {
		return ch3.Request{}
	}
	var op ch3.Op
	op.Set("", r.rank(to), r.tag, r.sendMode)
	op.Buf.SetDense(src, r.elem)
	if r.channel.TrySend(&op) {
		return ch3.Request{}
	}
	return r.channel.Isend(&op)
}

func (r *round) finishSend(sent ch3.Request) {
	_, err := sent.Wait()
	r.fail(err)
}

func (r *round) send(src []byte, to int) { r.finishSend(r.startSend(src, to)) }

// receive fills dst exactly.
func (r *round) receive(dst []byte, from int) {
	if r.err != nil || from == nobody {
		return
	}
	var op ch3.Op
	op.Set("", r.rank(from), r.tag, ch3.Receive)
	op.Buf.SetDense(dst, r.elem)
	var status ch3.Status
	err := r.channel.Recv(&op, &status)
	r.judge(status, err, len(dst))
}

// judge records the outcome of a receive of want bytes.
func (r *round) judge(status ch3.Status, err error, want int) {
	if errors.Is(err, errs.Truncated) || err == nil && status.Bytes != want {
		err = errDisagree(status.Source)
	}
	r.fail(err)
}

func errDisagree(rank int) error {
	return errs.New(errs.Arg, "rank %d passed another length or root, or is in another collective; run with mpirun -check to see which", rank)
}

// exchange sends src and fills dst, which do not overlap.
func (r *round) exchange(dst []byte, from int, src []byte, to int) {
	sent := r.startSend(src, to)
	r.receive(dst, from)
	r.finishSend(sent)
}

// window is how many peers a rank has transfers with at once. It hides their
// latency, and bounds the requests and unexpected messages.
const window = 16

// A batch is up to a window of sends, and of receives, that go on together.
type batch struct {
	sends, receives [window]ch3.Request
	wanted          [window]int
	sent, posted    int
}

func (b *batch) send(r *round, src []byte, to int) {
	b.sends[b.sent] = r.startSend(src, to)
	b.sent++
}

func (b *batch) receive(r *round, dst []byte, from int) {
	if r.err != nil || from == nobody {
		return
	}
	var op ch3.Op
	op.Set("", r.rank(from), r.tag, ch3.Receive)
	op.Buf.SetDense(dst, r.elem)
	b.receives[b.posted], b.wanted[b.posted] = r.channel.Irecv(&op), len(dst)
	b.posted++
}

// finish waits for every transfer, even after an error, and empties the batch.
func (b *batch) finish(r *round) {
	for i, request := range b.receives[:b.posted] {
		status, err := request.Wait()
		r.judge(status, err, b.wanted[i])
	}
	for _, request := range b.sends[:b.sent] {
		r.finishSend(request)
	}
	b.sent, b.posted = 0, 0
}

// place copies src to dst, which is as long, and is src or does not overlap it.
func place(dst, src []byte) {
	if !layout.Overlap(dst, src) {
		from := layout.Dense(src, layout.Byte)
		from.Pack(dst, 0)
	}
}
