package coll

import (
	"math/bits"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// nobody is a rank with which an exchange moves nothing.
const nobody = p2p.ProcNull

// A round is what an algorithm writes its steps with. Nothing moves until the
// Run is started, so an algorithm may not look at the data.
//
// It sees only the numbers 0 to size-1, which rank turns into the communicator's
// ranks. So it can serve any root, or any subset of the members.
type round struct {
	run      *Run
	hosts    *core.Hosts // if set, the collective may go through leaders
	elem     *layout.Type
	kind     spec.Kind
	second   int32
	me, size int
	origin   int     // what number 0 was before countFrom
	ranks    []int32 // each number's rank, if the round is among only some
	standIn  standIn // overrides one of ranks
}

// A standIn is a rank that takes the place of one number of a round.
type standIn struct{ number, rank int }

// round returns that of all the ranks.
func (x *Run) round() round {
	channel := x.comm.Collective()
	return round{run: x, hosts: x.comm.Hosts(), elem: x.Elem(), kind: x.Kind, me: channel.Rank(), size: channel.Size()}
}

// among returns a round of some of the ranks, of which this is number me.
func (r *round) among(ranks []int32, me int) round {
	part := *r
	part.hosts, part.ranks, part.standIn, part.me, part.size = nil, ranks, standIn{number: nobody}, me, len(ranks)
	return part
}

// countFrom returns the round in which root is number 0.
func (r *round) countFrom(root int) round {
	turned := *r
	turned.origin, turned.me = root, r.wrap(r.me-root)
	return turned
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
	i = r.wrap(i + r.origin)
	switch {
	case r.ranks == nil:
		return i
	case i == r.standIn.number:
		return r.standIn.rank
	}
	return int(r.ranks[i])
}

// useSecondTag is for a collective's second algorithm; see spec.SecondTag.
func (r *round) useSecondTag() { r.second = spec.SecondTag }

func (r *round) dense(mem []byte) layout.Buffer { return layout.Dense(mem, r.elem) }

func (r *round) transfer(a action, peer int) *step {
	s := r.run.add(a)
	s.rank, s.kind, s.second = r.rank(peer), r.kind, r.second
	return s
}

// startSend and startReceive go on beside later steps, until a join. A receive must fill dst exactly.
func (r *round) startSend(src layout.Buffer, to int) {
	if to != nobody {
		r.transfer(doSend, to).src = src
	}
}

func (r *round) startReceive(dst layout.Buffer, from int) {
	if from != nobody {
		r.transfer(doReceive, from).dst = dst
	}
}

func (r *round) join() { r.run.add(doJoin) }

// exchange sends src and fills dst, which do not overlap.
func (r *round) exchange(dst []byte, from int, src []byte, to int) {
	r.startSend(r.dense(src), to)
	r.startReceive(r.dense(dst), from)
	if from != nobody || to != nobody {
		r.join()
	}
}

func (r *round) send(src []byte, to int)      { r.exchange(nil, nobody, src, to) }
func (r *round) receive(dst []byte, from int) { r.exchange(dst, from, nil, nobody) }

// copy copies src to dst, which is at least as long, and starts with src or does not overlap it.
func (r *round) copy(dst, src []byte) {
	if !layout.Overlap(dst[:len(src)], src) {
		r.copyBuffer(r.dense(dst[:len(src)]), r.dense(src))
	}
}

func (r *round) copyBuffer(dst, src layout.Buffer) {
	if dst.Size() > 0 {
		s := r.run.add(doCopy)
		s.dst, s.src = dst, src
	}
}

// combine comes after a join, so that an Op which panics leaves nothing in flight.
func (r *round) combine(dst, src []byte) {
	if len(dst) > 0 {
		s := r.run.add(doCombine)
		s.dst, s.src = r.dense(dst), r.dense(src)
	}
}

// then has f called once the steps so far have been taken. It is for what depends
// on the data. A function that captures nothing allocates nothing: it gets mem and n back in its step.
func (r *round) then(f func(x *Run, s *step), mem []byte, n int) *step {
	s := r.run.add(doCall)
	s.call, s.dst, s.rank = f, r.dense(mem), n
	return s
}

func (r *round) borrow(n int) []byte { return r.run.borrow(n) }

// offsets borrows a table in which part i, of count, is size(i) long.
func (r *round) offsets(count int, size func(i int) int) []int {
	table := layout.Elements[int](r.borrow((count + 1) * layout.Elem[int]().Size()))
	table[0] = 0
	for i := range count {
		table[i+1] = table[i] + size(i)
	}
	return table
}

// strided returns the buffer of count blocks that start stride apart in mem. Both lengths are in bytes.
func (r *round) strided(mem []byte, count, block, stride int) layout.Buffer {
	size := max(r.elem.Size(), 1)
	buf, err := layout.Strided(mem, r.elem, count, block/size, stride/size)
	if err != nil {
		panic(err) // the algorithm has miscounted
	}
	return buf
}

// subtree places this rank in the binomial tree under number 0. Its descendants
// are the numbers after it, up to end. Its children are at the powers of two
// below reach, as far as those are before end.
func (r *round) subtree() (parent, reach, end int) {
	if r.me == 0 {
		return nobody, 1 << bits.Len(uint(r.size-1)), r.size
	}
	reach = r.me & -r.me
	return r.me - reach, reach, min(r.me+reach, r.size)
}
