package soak

import (
	"encoding/binary"
	"slices"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpigob"
)

// A collective is ready to run in either form, and then to be checked.
type collective struct {
	block  func() error
	start  func() mpi.Request
	verify func()
}

// collectives runs a few, of which the nonblocking ones overlap those that follow.
func (l *lane) collectives() {
	var pending []func()
	for range 1 + l.rng.IntN(4) {
		l.key += 1 << 10
		op := l.collective()
		if l.oneIn(8) {
			check(l.c.Barrier())
		}
		if l.oneIn(2) {
			check(op.block())
			op.verify()
			continue
		}
		r, way := op.start(), l.rng.IntN(waitWays)
		pending = append(pending, func() {
			ok(wait(r, way))
			op.verify()
		})
	}
	if l.oneIn(4) {
		ok(l.c.Ibarrier().Wait())
	}
	for _, finish := range slices.Backward(pending) {
		finish()
	}
}

func (l *lane) collective() collective {
	return pick(l.rng, l.bcast, l.gather, l.gather, l.scatter, l.alltoall, l.reduction, l.reduction)()
}

// counts returns n lengths, all the same unless they vary.
func (l *lane) counts(n int, vary bool) []int {
	counts := slices.Repeat([]int{l.size(maxSize / 2 / l.c.Size())}, n)
	if vary {
		for i := range counts {
			counts[i] = l.rng.IntN(counts[i]+1) * min(l.rng.IntN(4), 1)
		}
	}
	return counts
}

// join returns part(counts[i], first+i*step) for each i, one after the other.
func join(part func(n, id int) []byte, counts []int, first, step int) (all []byte) {
	for i, n := range counts {
		all = append(all, part(n, first+i*step)...)
	}
	return all
}

func (l *lane) bcast() collective {
	c, root, n := l.c, l.rng.IntN(l.c.Size()), l.size(maxSize/2)
	want, buf := l.pattern(n, 0), l.landing(n)
	if c.Rank() == root {
		copy(buf, l.outgoing(n, 0))
	}
	if l.oneIn(4) {
		buf = append(spread(buf, 1, 2), blanks(margin)...)[:2*n]
		view := mpi.Strided(buf, n, 1, 2)
		return collective{
			func() error { return mpi.BcastView(c, view, root) },
			func() mpi.Request { return mpi.IbcastView(c, view, root) },
			func() { landed(spread(want, 1, 2), buf) },
		}
	}
	return collective{
		func() error { return mpi.Bcast(c, buf, root) },
		func() mpi.Request { return mpi.Ibcast(c, buf, root) },
		func() { landed(want, buf) },
	}
}

func (l *lane) gather() (op collective) {
	c, root, vary, everywhere := l.c, l.rng.IntN(l.c.Size()), l.oneIn(2), l.oneIn(2)
	counts := l.counts(c.Size(), vary)
	var want []byte
	if everywhere || c.Rank() == root {
		want = join(l.pattern, counts, 0, 1)
	}
	dst, src := l.landing(len(want)), l.outgoing(counts[c.Rank()], c.Rank())
	v, onViews := l.views(), l.onViews() && vary
	switch {
	case onViews && everywhere:
		to, from := v.each(dst, counts), v.of(src)
		op.block = func() error { return mpi.AllgatherView(c, to, from) }
		op.start = func() mpi.Request { return mpi.IallgatherView(c, to, from) }
	case onViews:
		to, from := v.each(dst, counts), v.of(src)
		op.block = func() error { return mpi.GatherView(c, to, from, root) }
		op.start = func() mpi.Request { return mpi.IgatherView(c, to, from, root) }
	case everywhere && vary:
		op.block = func() error { return mpi.Allgatherv(c, dst, counts, src) }
		op.start = func() mpi.Request { return mpi.Iallgatherv(c, dst, counts, src) }
	case everywhere:
		op.block = func() error { return mpi.Allgather(c, dst, src) }
		op.start = func() mpi.Request { return mpi.Iallgather(c, dst, src) }
	case vary:
		op.block = func() error { return mpi.Gatherv(c, dst, counts, src, root) }
		op.start = func() mpi.Request { return mpi.Igatherv(c, dst, counts, src, root) }
	default:
		op.block = func() error { return mpi.Gather(c, dst, src, root) }
		op.start = func() mpi.Request { return mpi.Igather(c, dst, src, root) }
	}
	op.verify = func() {
		v.copyBack()
		landed(want, dst)
	}
	return op
}

func (l *lane) scatter() (op collective) {
	c, root, vary := l.c, l.rng.IntN(l.c.Size()), l.oneIn(2)
	counts := l.counts(c.Size(), vary)
	var src []byte
	if c.Rank() == root {
		src = join(l.outgoing, counts, 0, 1)
	}
	want, dst := l.pattern(counts[c.Rank()], c.Rank()), l.landing(counts[c.Rank()])
	v := l.views()
	switch {
	case l.onViews() && vary:
		to, from := v.of(dst), v.each(src, counts)
		op.block = func() error { return mpi.ScatterView(c, to, from, root) }
		op.start = func() mpi.Request { return mpi.IscatterView(c, to, from, root) }
	case vary:
		op.block = func() error { return mpi.Scatterv(c, dst, src, counts, root) }
		op.start = func() mpi.Request { return mpi.Iscatterv(c, dst, src, counts, root) }
	default:
		op.block = func() error { return mpi.Scatter(c, dst, src, root) }
		op.start = func() mpi.Request { return mpi.Iscatter(c, dst, src, root) }
	}
	op.verify = func() {
		v.copyBack()
		landed(want, dst)
	}
	return op
}

// exchange plans an all-to-all: what this rank sends, and what it must get.
func (l *lane) exchange(vary bool) (src []byte, out []int, want []byte, in []int) {
	n, me := l.c.Size(), l.c.Rank()
	matrix := l.counts(n*n, vary)
	out = matrix[me*n:][:n]
	for r := range n {
		in = append(in, matrix[r*n+me])
	}
	return join(l.outgoing, out, me*n, 1), out, join(l.pattern, in, me, n), in
}

func (l *lane) alltoall() (op collective) {
	c, vary := l.c, l.oneIn(2)
	src, out, want, in := l.exchange(vary)
	src = placed(l, src)
	dst := l.landing(len(want))
	v := l.views()
	switch {
	case l.onViews() && vary:
		to, from := v.each(dst, in), v.each(src, out)
		op.block = func() error { return mpi.AlltoallView(c, to, from) }
		op.start = func() mpi.Request { return mpi.IalltoallView(c, to, from) }
	case vary:
		op.block = func() error { return mpi.Alltoallv(c, dst, in, src, out) }
		op.start = func() mpi.Request { return mpi.Ialltoallv(c, dst, in, src, out) }
	default:
		op.block = func() error { return mpi.Alltoall(c, dst, src) }
		op.start = func() mpi.Request { return mpi.Ialltoall(c, dst, src) }
	}
	op.verify = func() {
		v.copyBack()
		landed(want, dst)
	}
	return op
}

// compose treats a word as the map x → ax+b, so it is associative and does not commute.
func compose(dst, src []uint64) {
	for i, g := range src {
		a, b, c, d := uint32(dst[i]>>32), uint32(dst[i]), uint32(g>>32), uint32(g)
		dst[i] = uint64(a*c)<<32 | uint64(b*c+d)
	}
}

// words reads b as words. Each a of compose is odd, so that no rank's part is multiplied away.
func words(b []byte) []uint64 {
	w := make([]uint64, len(b)/8)
	for i := range w {
		w[i] = binary.LittleEndian.Uint64(b[8*i:]) | 1<<32
	}
	return w
}

func matchWords(want, got []uint64) {
	if !slices.Equal(want, got) {
		match(ok(binary.Append(nil, binary.LittleEndian, want)), ok(binary.Append(nil, binary.LittleEndian, got)))
	}
}

// fold combines the n words of each of the first ranks.
func (l *lane) fold(f mpi.Op[uint64], n, ranks int) []uint64 {
	result := words(l.pattern(8*n, 0))
	for r := 1; r < ranks; r++ {
		f(result, words(l.pattern(8*n, r)))
	}
	return result
}

func (l *lane) reduction() (op collective) {
	c, me, root := l.c, l.c.Rank(), l.rng.IntN(l.c.Size())
	f, which, n := pick[mpi.Op[uint64]](l.rng, compose, compose, mpi.Sum, mpi.Xor), l.rng.IntN(7), l.size(maxSize/c.Size())/8
	if which == 0 {
		n -= n % c.Size()
	}
	src, dst := placed(l, words(l.outgoing(8*n, me))), placed(l, make([]uint64, n))
	if l.oneIn(3) {
		dst = src
	}
	want := slices.Clone(dst) // where there is no result
	block, start := mpi.Allreduce[uint64], mpi.Iallreduce[uint64]
	switch which {
	case 0:
		block, start = mpi.ReduceScatterBlock[uint64], mpi.IreduceScatterBlock[uint64]
		dst = dst[:n/c.Size()]
		want = l.fold(f, n, c.Size())[me*len(dst):][:len(dst)]
	case 1:
		block, start, want = mpi.Scan[uint64], mpi.Iscan[uint64], l.fold(f, n, me+1)
	case 2:
		block, start = mpi.Exscan[uint64], mpi.Iexscan[uint64]
		if me > 0 {
			want = l.fold(f, n, me)
		}
	case 3:
		block = func(c *mpi.Comm, dst, src []uint64, f mpi.Op[uint64]) error { return mpi.Reduce(c, dst, src, f, root) }
		start = func(c *mpi.Comm, dst, src []uint64, f mpi.Op[uint64]) mpi.Request {
			return mpi.Ireduce(c, dst, src, f, root)
		}
		if me == root {
			want = l.fold(f, n, c.Size())
		}
	case 4:
		counts, left, before := make([]int, c.Size()), n, 0
		for range counts {
			some := l.rng.IntN(left + 1)
			counts[l.rng.IntN(c.Size())] += some
			left -= some
		}
		counts[root] += left
		for _, count := range counts[:me] {
			before += count
		}
		block = func(c *mpi.Comm, dst, src []uint64, f mpi.Op[uint64]) error {
			return mpi.ReduceScatter(c, dst, src, counts, f)
		}
		start = func(c *mpi.Comm, dst, src []uint64, f mpi.Op[uint64]) mpi.Request {
			return mpi.IreduceScatter(c, dst, src, counts, f)
		}
		dst = dst[:counts[me]]
		want = l.fold(f, n, c.Size())[before:][:len(dst)]
	default:
		want = l.fold(f, n, c.Size())
	}
	return collective{
		func() error { return block(c, dst, src, f) },
		func() mpi.Request { return start(c, dst, src, f) },
		func() { matchWords(want, dst) },
	}
}

// appends runs a collective whose receivers do not know the lengths, or those of single values.
func (l *lane) appends() {
	c, me, root, counts := l.c, l.c.Rank(), l.rng.IntN(l.c.Size()), l.counts(l.c.Size(), true)
	src, want := l.outgoing(counts[me], me), join(l.pattern, counts, 0, 1)
	verify := func(got []byte, lengths []int, err error) {
		match(append(blanks(5), want...), ok(got, err))
		must.Equal(counts, lengths)
	}
	switch l.rng.IntN(5) {
	case 0:
		verify(mpi.AllgatherAppend(c, blanks(5), src))
	case 1:
		if me != root {
			want, counts = nil, nil
		}
		verify(mpi.GatherAppend(c, blanks(5), src, root))
	case 2:
		var out []int
		src, out, want, counts = l.exchange(true)
		verify(mpi.AlltoallAppend(c, blanks(5), src, out))
	case 3:
		l.expect(ok(mpi.BcastAppend(c, nil, src, root)), counts[root], root)
	default:
		v, all := words(l.outgoing(8, me))[0], words(join(l.pattern, slices.Repeat([]int{8}, c.Size()), 0, 1))
		matchWords(all, ok(mpi.AllgatherValue(c, v)))
		must.Equal(all[root], ok(mpi.BcastValue(c, v, root)))
		must.Equal(l.fold(compose, 1, c.Size())[0], ok(mpi.AllreduceValue(c, v, compose)))
		if before := ok(mpi.ExscanValue(c, v, compose)); me > 0 {
			must.Equal(l.fold(compose, 1, me)[0], before)
		}
	}
}

// gob sends values that hold pointers.
func (l *lane) gob() {
	type value = map[string][]byte
	c, root, counts := l.c, l.rng.IntN(l.c.Size()), l.counts(l.c.Size(), true)
	of := func(r int) value { return value{"data": l.outgoing(counts[r], r)} }
	verify := func(r int, v value) { l.expect(v["data"], counts[r], r) }
	var all []value
	concatenate := func(a, b value) value { return value{"data": append(a["data"], b["data"]...)} }
	switch l.rng.IntN(9) {
	case 0:
		from, to := l.neighbours(c)
		sent := make(chan error)
		go func() { sent <- mpigob.Send(c, of(c.Rank()), to, l.tag(0)) }()
		v, _, err := mpigob.Recv[value](c, from, l.tag(0))
		verify(from, ok(v, err))
		check(<-sent)
	case 1:
		verify(root, ok(mpigob.Bcast(c, of(c.Rank()), root)))
	case 2:
		values := make([]value, c.Size())
		for r := range values {
			values[r] = of(r)
		}
		verify(c.Rank(), ok(mpigob.Scatter(c, values, root)))
	case 3:
		all = ok(mpigob.Gather(c, of(c.Rank()), root))
		must.Equal(c.Rank() == root, len(all) == c.Size())
	case 4:
		from, to := l.neighbours(c)
		var got value
		r, v := mpigob.Irecv(c, &got, from, l.tag(0)), of(c.Rank())
		sent := mpigob.Isend(c, v, to, l.tag(0))
		clear(v["data"]) // it is free on return
		check(waitAll(l.rng.IntN(waitAllWays), r, sent))
		verify(from, got)
	case 5:
		src, out, want, in := l.exchange(true)
		got := ok(mpigob.Alltoall(c, cut(src, out)))
		for r, part := range cut(want, in) {
			match(part, got[r])
		}
	case 6:
		if got := ok(mpigob.Reduce(c, of(c.Rank()), concatenate, root)); c.Rank() == root {
			match(join(l.pattern, counts, 0, 1), got["data"])
		} else {
			must.Nil(got)
		}
	case 7:
		match(join(l.pattern, counts, 0, 1), ok(mpigob.Allreduce(c, of(c.Rank()), concatenate))["data"])
	default:
		all = ok(mpigob.Allgather(c, of(c.Rank())))
		must.Len(all, c.Size())
	}
	for r, v := range all {
		verify(r, v)
	}
}
