package osu

import (
	"bytes"
	"crypto/subtle"

	"github.com/nempi/nempi/mpi"
)

// The OSU benchmarks' values for collectives, so that figures compare.
const collectiveMax = 1 << 20

var smallCollective, largeCollective = loops{100, 1000}, loops{10, 100}

// A collective says what a benchmark of one has in its buffers. The size is that of one part.
type collective struct {
	bare     bool // no data, and so no sizes
	sums     bool // the data are terms to add
	fromRoot bool // rank 0's part replaces everyone's
	toEach   bool // a rank sends a different part to each
	fromEach bool // a rank receives a part from each
}

// Barrier is the time of a barrier, one straight after another.
var Barrier = collectiveBenchmark("osu_barrier", "Barrier", collective{bare: true},
	func(t *trial) error { return t.comm.Barrier() })

// Bcast is the time of a broadcast from rank 0.
var Bcast = collectiveBenchmark("osu_bcast", "Broadcast", collective{fromRoot: true},
	func(t *trial) error { return mpi.Bcast(t.comm, t.in[0], 0) })

// Allreduce is the time of a sum, of bytes unless -T says otherwise.
var Allreduce = collectiveBenchmark("osu_allreduce", "Allreduce", collective{sums: true},
	func(t *trial) error { return t.terms.allreduce(t) })

// Allgather is the time that each rank's part takes to reach all.
var Allgather = collectiveBenchmark("osu_allgather", "Allgather", collective{fromEach: true},
	func(t *trial) error { return mpi.Allgather(t.comm, t.in[0], t.out[0]) })

// Alltoall is the time that each rank takes to trade a part with each.
var Alltoall = collectiveBenchmark("osu_alltoall", "All-to-All", collective{toEach: true, fromEach: true},
	func(t *trial) error { return mpi.Alltoall(t.comm, t.in[0], t.out[0]) })

func collectiveBenchmark(name, title string, shape collective, round func(*trial) error) Benchmark {
	b := Benchmark{
		name: name, title: title + " Latency Test", columns: []string{"Avg Latency(us)"},
		small: smallCollective, large: largeCollective, collective: &shape, round: round,
		ranks: func(int) error { return nil }, figures: microseconds,
	}
	if !shape.bare {
		b.pace.barriers = 1 // or a root could run ahead, and overlap its calls
	}
	return b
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

// trial returns a rank's buffers for one size. Every rank leads.
func (k *collective) trial(m buffers, size int) *trial {
	outs, ins := k.parts(m.comm.Size())
	out, in := m.out[:outs*size], m.in[:ins*size]
	touch(out, in)
	return &trial{comm: m.comm, leaders: m.comm.Size(), leads: true, size: size, out: [][]byte{out}, in: [][]byte{in}, terms: m.terms}
}

// runCollective is runPairs for a collective.
func (b Benchmark) runCollective(m buffers, size int, n loops) (seconds []float64, wrong int, err error) {
	t := b.collective.trial(m, size)
	seconds, err = b.measure(t, n)
	if err != nil || !m.check {
		return seconds, 0, err
	}
	load := b.collective.loadParts
	if b.collective.sums {
		load = t.terms.load
	}
	for round := range n.timed {
		right := load(t, round)
		if err := b.round(t); err != nil {
			return nil, 0, err
		}
		if !right() {
			wrong++
		}
	}
	wrong, err = mpi.AllreduceValue(t.comm, wrong, mpi.Sum)
	return seconds, wrong, err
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
