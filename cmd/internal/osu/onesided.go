package osu

import (
	"bytes"
	"crypto/subtle"
	"errors"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/rma"
)

// An access is the kind of a one-sided benchmark. Rank 0 is its origin, and rank 1 makes no call.
type access uint8

const (
	twoSided access = iota
	puts
	gets
	adds
)

// PutLatency is the time of a Put and a Flush.
var PutLatency = Benchmark{
	name: "osu_put_latency", title: "Put Latency Test", columns: []string{"Avg Latency(us)"},
	small: smallPingPong, large: largePingPong, access: puts, pace: pace{together: true}, ranks: onePair, figures: microseconds,
	round: flushed(func(t *trial) error { return t.window.Put(t.out[0], t.peer, 0) }),
}

// GetBandwidth is the rate of windows of Igets.
var GetBandwidth = Benchmark{
	name: "osu_get_bw", title: "Get Bandwidth Test", columns: Bandwidth.columns,
	small: smallStream, large: largeStream, windowed: true, access: gets, pace: pace{together: true}, ranks: onePair, figures: Bandwidth.figures,
	round: flushed(func(t *trial) error {
		for i, in := range t.in {
			t.requests = append(t.requests, t.window.Iget(in, t.peer, i*t.spacing))
		}
		return t.wait()
	}),
}

// FetchAddLatency is the time of a FetchAdd of one byte and a Flush.
var FetchAddLatency = Benchmark{
	name: "osu_fop_latency", title: "Fetch-and-add Latency Test", columns: []string{"Avg Latency(us)"},
	small: smallPingPong, large: largePingPong, access: adds, pace: pace{together: true}, ranks: onePair, figures: microseconds,
	round: flushed(func(t *trial) (err error) {
		t.in[0][0], err = rma.FetchAdd(t.window, 1, t.peer, 0)
		return err
	}),
}

// flushed makes a round of the origin's operation and a Flush.
func flushed(op func(*trial) error) func(*trial) error {
	return func(t *trial) error {
		if !t.leads {
			return nil
		}
		if err := op(t); err != nil {
			return err
		}
		return t.window.Flush(t.peer)
	}
}

// expose makes a window of n bytes, as -w asks.
func (m buffers) expose(n int) (w *rma.Window[byte], free func() error, err error) {
	if !m.create {
		w, err = rma.Allocate[byte](m.comm, n)
		return w, w.Free, err
	}
	mem, err := newSlice(m.comm, m.options, n)
	if err != nil {
		return nil, nil, err
	}
	w, err = rma.Create(m.comm, mem)
	if !m.alloc {
		return w, w.Free, err
	}
	return w, func() error { return errors.Join(w.Free(), mpi.Release(m.comm, mem)) }, err
}

// runAccess is runPairs for a one-sided benchmark.
func (b Benchmark) runAccess(m buffers, size int, n loops) (seconds []float64, wrong int, err error) {
	err = m.exposed(m.trial(size, false), func(t *trial) (err error) {
		seconds, err = b.measure(t, n)
		return err
	})
	if err == nil && m.check {
		err = m.exposed(m.trial(size, true), func(t *trial) (err error) {
			wrong, err = b.validateAccess(t, n.timed)
			return err
		})
	}
	return seconds, wrong, err
}

// exposed runs f on a trial that has a fresh window.
func (m buffers) exposed(t *trial, f func(*trial) error) error {
	w, free, err := m.expose((len(t.in)-1)*t.spacing + t.size)
	if err != nil {
		return err
	}
	t.window = w
	touch(w.Local())
	if err := f(t); err != nil {
		return err
	}
	return free()
}

// validateAccess is validate for a one-sided benchmark. Barriers lie around each
// round, so only the round's own Flush completes it.
func (b Benchmark) validateAccess(t *trial, rounds int) (int, error) {
	var parts [][]byte
	for i := range t.in {
		parts = append(parts, t.window.Local()[i*t.spacing:][:t.size])
	}
	sources, sinks, checks := t.out, t.in, t.leads
	switch b.access {
	case puts:
		sinks, checks = parts, !t.leads
	case gets:
		sources = parts
	}
	want, ones, wrong := make([]byte, t.size), bytes.Repeat([]byte{0xff}, t.size), 0
	for round := range rounds {
		due := func(buf []byte, i int) []byte {
			fill(buf, uint64(round*len(sinks)+i))
			if b.access == adds {
				buf[0] = touched + byte(round)
			}
			return buf
		}
		for i, sink := range sinks {
			subtle.XORBytes(sink, due(sources[i], i), ones)
		}
		if err := errors.Join(t.comm.Barrier(), b.round(t), t.comm.Barrier()); err != nil {
			return 0, err
		}
		for i, sink := range sinks {
			if checks && !bytes.Equal(sink, due(want, i)) {
				wrong++
			}
		}
	}
	return mpi.AllreduceValue(t.comm, wrong, mpi.Sum)
}
