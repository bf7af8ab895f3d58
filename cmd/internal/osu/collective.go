package osu

import (
	"bytes"
	"crypto/subtle"
	"errors"
	"slices"
	"time"

	"github.com/nempi/nempi/mpi"
)

// The OSU benchmarks' values for collectives, so that figures compare.
const collectiveMax = 1 << 20

var smallCollective, largeCollective = loops{100, 1000}, loops{10, 100}

// A collective says what a benchmark of one has in its buffers. The size is that of one part.
type collective struct {
	bare     bool // no data, and so no sizes
	sums     bool // the data are float32s to add
	fromRoot bool // rank 0's part replaces everyone's
	toEach   bool // a rank sends a different part to each
	fromEach bool // a rank receives a part from each
}

const termSize = 4 // bytes in a float32

// Barrier is the time of a barrier, one straight after another.
var Barrier = collectiveBenchmark("osu_barrier", "Barrier", collective{bare: true},
	func(t *trial) error { return t.comm.Barrier() })

// Bcast is the time of a broadcast from rank 0.
var Bcast = collectiveBenchmark("osu_bcast", "Broadcast", collective{fromRoot: true},
	func(t *trial) error { return mpi.Bcast(t.comm, t.in[0], 0) })

// Allreduce is the time of a sum of float32s.
var Allreduce = collectiveBenchmark("osu_allreduce", "Allreduce", collective{sums: true},
	func(t *trial) error { return mpi.Allreduce(t.comm, t.sums, t.terms, mpi.Sum) })

// Allgather is the time that each rank's part takes to reach all.
var Allgather = collectiveBenchmark("osu_allgather", "Allgather", collective{fromEach: true},
	func(t *trial) error { return mpi.Allgather(t.comm, t.in[0], t.out[0]) })

// Alltoall is the time that each rank takes to trade a part with each.
var Alltoall = collectiveBenchmark("osu_alltoall", "All-to-All", collective{toEach: true, fromEach: true},
	func(t *trial) error { return mpi.Alltoall(t.comm, t.in[0], t.out[0]) })

func collectiveBenchmark(name, title string, shape collective, round func(*trial) error) Benchmark {
	return Benchmark{
		name: name, title: title + " Latency Test", columns: []string{"Avg Latency(us)"},
		small: smallCollective, large: largeCollective, collective: &shape, round: round,
		ranks:   func(int) error { return nil },
		figures: func(_ *trial, seconds float64) []float64 { return []float64{seconds * 1e6} },
	}
}

// parts returns how many parts a rank's send and receive buffers hold.
func (k *collective) parts(ranks int) (out, in int) {
	out, in = 1, 1
	if k.toEach {
		out = ranks
	}
	if k.fromEach {
		in = ranks
	}
	return out, in
}

// trial returns a rank's buffers for one size, with every page written.
func (k *collective) trial(c *mpi.Comm, o *options, size int) (t *trial, err error) {
	t = &trial{comm: c, size: size}
	if k.sums {
		t.terms, t.sums, err = newPair[float32](c, o, size/termSize, size/termSize)
		for i := range t.sums {
			t.terms[i], t.sums[i] = 1, 2
		}
		return t, err
	}
	outs, ins := k.parts(c.Size())
	out, in, err := newPair[byte](c, o, outs*size, ins*size)
	fill(out, 1)
	fill(in, 2)
	t.out, t.in = [][]byte{out}, [][]byte{in}
	return t, err
}

// measureCollective returns each rank's mean seconds in a call. An untimed barrier
// follows every call with data, or a root could run ahead and overlap its calls.
func (b Benchmark) measureCollective(t *trial, n loops) ([]float64, error) {
	batch := 1
	if b.collective.bare {
		batch = n.timed // nothing comes between the calls, so the clock need not
	}
	for range n.warmup {
		if err := b.repeat(t, 1); err != nil {
			return nil, err
		}
		if err := t.comm.Barrier(); err != nil {
			return nil, err
		}
	}
	var spent time.Duration
	epoch := time.Now() // Since reads one clock, where Now reads two
	for range n.timed / batch {
		if err := t.comm.Barrier(); err != nil {
			return nil, err
		}
		start := time.Since(epoch)
		if err := b.repeat(t, batch); err != nil {
			return nil, err
		}
		spent += time.Since(epoch) - start
	}
	return mpi.AllgatherValue(t.comm, spent.Seconds()/float64(n.timed))
}

// runCollective returns the figures for one size, and how many results -c found wrong.
func (b Benchmark) runCollective(c *mpi.Comm, o *options, size int) (figures []float64, wrong int, err error) {
	t, err := b.collective.trial(c, o, size)
	if err != nil {
		return nil, 0, err
	}
	defer func() {
		err = errors.Join(err, freeSlices(c, o, t.terms, t.sums), freeSlices(c, o, slices.Concat(t.out, t.in)...))
	}()
	n := o.loops(b, size)
	seconds, err := b.measureCollective(t, n)
	if err != nil {
		return nil, 0, err
	}
	figures = b.summary(t, seconds, o.full)
	if !o.check {
		return figures, 0, nil
	}
	for round := range n.timed {
		load := b.collective.loadParts
		if b.collective.sums {
			load = loadTerms
		}
		right := load(t, round)
		if err := b.round(t); err != nil {
			return nil, 0, err
		}
		if !right() {
			wrong++
		}
	}
	wrong, err = mpi.AllreduceValue(c, wrong, mpi.Sum)
	return figures, wrong, err
}

// summary is the mean of the ranks' times and, if full, the least and the greatest.
func (b Benchmark) summary(t *trial, seconds []float64, full bool) []float64 {
	mean := 0.0
	for _, s := range seconds {
		mean += s / float64(len(seconds))
	}
	if !full {
		return b.figures(t, mean)
	}
	return slices.Concat(b.figures(t, mean), b.figures(t, slices.Min(seconds)), b.figures(t, slices.Max(seconds)))
}

// loadParts gives every part of a round bytes of its own, and returns the check
// of the result. The receive buffer starts as the inverse of what is due.
func (k *collective) loadParts(t *trial, round int) (right func() bool) {
	rank, ranks := t.comm.Rank(), t.comm.Size()
	outs, ins := k.parts(ranks)
	pattern := func(buf []byte, part, from, to int) {
		fill(buf[part*t.size:][:t.size], uint64((round*ranks+from)*outs+to%outs))
	}
	for to := range outs {
		pattern(t.out[0], to, rank, to)
	}
	want := make([]byte, ins*t.size)
	for from := range ins {
		pattern(want, from, from, rank)
	}
	if k.fromRoot && rank == 0 {
		copy(t.in[0], want)
	} else {
		subtle.XORBytes(t.in[0], want, bytes.Repeat([]byte{0xff}, len(want)))
	}
	return func() bool { return bytes.Equal(t.in[0], want) }
}

// loadTerms is loadParts for a sum. The terms are whole numbers, small enough
// that a float32 holds their sum exactly, in any order.
func loadTerms(t *trial, round int) (right func() bool) {
	const period, weights = 251, 13
	total := 0
	for rank := range t.comm.Size() {
		total += rank%weights + 1
	}
	want := make([]float32, len(t.terms))
	for i := range want {
		base := (i+round)%period + 1
		t.terms[i], t.sums[i], want[i] = float32(base*(t.comm.Rank()%weights+1)), -1, float32(base*total)
	}
	return func() bool { return slices.Equal(t.sums, want) }
}
