package osu

import (
	"bytes"
	"crypto/subtle"
	"encoding/binary"
	"errors"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/rma"
)

// counterSize is the width of the element that FetchAddLatency adds to.
const counterSize = 8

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
	small: smallPingPong, large: largePingPong, access: puts, ranks: onePair, figures: microseconds,
	round: flushed(func(t *trial) error { return t.window.Put(t.out[0], t.peer, 0) }),
}

// GetBandwidth is the rate of windows of Igets.
var GetBandwidth = Benchmark{
	name: "osu_get_bw", title: "Get Bandwidth Test", columns: Bandwidth.columns,
	small: smallStream, large: largeStream, windowed: true, access: gets, ranks: onePair, figures: Bandwidth.figures,
	round: flushed(func(t *trial) error {
		for i, in := range t.in {
			t.requests = append(t.requests, t.window.Iget(in, t.peer, i*t.spacing))
		}
		return t.wait()
	}),
}

// FetchAddLatency is the time of a FetchAdd and a Flush.
var FetchAddLatency = Benchmark{
	name: "osu_fop_latency", title: "Fetch-and-add Latency Test", columns: []string{"Avg Latency(us)"},
	small: smallPingPong, large: largePingPong, access: adds, ranks: onePair, figures: microseconds,
	round: func(t *trial) error {
		if !t.leads {
			return nil
		}
		old, err := rma.FetchAdd(t.counter, 1, t.peer, 0)
		if err != nil {
			return err
		}
		binary.LittleEndian.PutUint64(t.in[0], old)
		return t.counter.Flush(t.peer)
	},
}

func microseconds(_ *trial, seconds float64) []float64 { return []float64{seconds * 1e6} }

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

// expose makes a window of n elements, as -w asks.
func expose[T any](c *mpi.Comm, o *options, n int) (w *rma.Window[T], free func() error, err error) {
	if !o.create {
		w, err = rma.Allocate[T](c, n)
		return w, w.Free, err
	}
	mem, err := newSlice[T](c, o, n)
	if err != nil {
		return nil, nil, err
	}
	w, err = rma.Create(c, mem)
	return w, func() error { return errors.Join(w.Free(), freeSlices(c, o, mem)) }, err
}

// accessRunner returns the one-sided counterpart of runCollective.
func (b Benchmark) accessRunner(memory buffers) func(*mpi.Comm, *options, int) ([]float64, int, error) {
	return func(c *mpi.Comm, o *options, size int) (figures []float64, wrong int, err error) {
		n := o.loops(b, size)
		err = b.exposed(memory.trial(c, size, false), o, func(t *trial) error {
			seconds, err := b.measure(t, n)
			figures = b.figures(t, seconds)
			return err
		})
		if err == nil && o.check {
			err = b.exposed(memory.trial(c, size, true), o, func(t *trial) (err error) {
				wrong, err = b.validateAccess(t, n.timed)
				return err
			})
		}
		return figures, wrong, err
	}
}

// exposed runs f on a trial that has a fresh window.
func (b Benchmark) exposed(t *trial, o *options, f func(*trial) error) (err error) {
	var free func() error
	if b.access == adds {
		t.counter, free, err = expose[uint64](t.comm, o, 1)
	} else {
		t.window, free, err = expose[byte](t.comm, o, (len(t.in)-1)*t.spacing+t.size)
		fill(t.window.Local(), 3)
	}
	if err == nil {
		err = t.comm.Barrier()
	}
	if err == nil {
		err = f(t)
	}
	if err != nil {
		return err
	}
	return free()
}

// validateAccess is validate for a one-sided benchmark. Barriers lie around each
// round, so only the round's own Flush completes it.
func (b Benchmark) validateAccess(t *trial, rounds int) (int, error) {
	var parts [][]byte
	for i := 0; t.window != nil && i < len(t.in); i++ {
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
			if fill(buf, uint64(round*len(sinks)+i)); b.access == adds {
				binary.LittleEndian.PutUint64(buf, uint64(round))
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
