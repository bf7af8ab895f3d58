package osu

import (
	"fmt"

	"github.com/nempi/nempi/mpi"
)

// The OSU benchmarks' numbers of rounds, so that figures compare.
var (
	smallPingPong, largePingPong = loops{100, 10000}, loops{10, 1000}
	smallStream, largeStream     = loops{10, 100}, loops{2, 20}
)

// Latency is half the time of a blocking round trip.
var Latency = Benchmark{
	name: "osu_latency", title: "Latency Test", columns: []string{"Avg Latency(us)"},
	small: smallPingPong, large: largePingPong, strided: true, ranks: onePair, round: pingPong,
	figures: func(_ *trial, seconds float64) []float64 { return []float64{seconds / 2 * 1e6} },
}

// Bandwidth is the rate of windows of messages from one rank to another.
var Bandwidth = Benchmark{
	name: "osu_bw", title: "Bandwidth Test", columns: []string{"Bandwidth (MB/s)"},
	small: smallStream, large: largeStream, windowed: true, ranks: onePair, round: stream,
	figures: func(t *trial, seconds float64) []float64 { return []float64{t.megabytes() / seconds} },
}

// BiBandwidth is the rate of windows that go both ways at once, added up.
var BiBandwidth = Benchmark{
	name: "osu_bibw", title: "Bi-Directional Bandwidth Test", columns: []string{"Bandwidth (MB/s)"},
	small: smallStream, large: largeStream, windowed: true, ranks: onePair, round: streamBothWays,
	figures: func(t *trial, seconds float64) []float64 { return []float64{2 * t.megabytes() / seconds} },
}

// MessageRate is [Bandwidth] over many pairs at once, in bytes and in messages.
var MessageRate = Benchmark{
	name: "osu_mbw_mr", title: "Multiple Bandwidth / Message Rate Test", columns: []string{"MB/s", "Messages/s"},
	small: smallStream, large: largeStream, windowed: true, inStep: true, ranks: manyPairs, round: stream,
	figures: func(t *trial, seconds float64) []float64 {
		return []float64{t.megabytes() / seconds, t.messages() / seconds}
	},
}

// messages and megabytes are what all the leaders send in a round.
func (t *trial) messages() float64  { return float64(t.pairs * len(t.out)) }
func (t *trial) megabytes() float64 { return t.messages() * float64(t.size) / 1e6 }

func onePair(n int) error {
	if n != 2 {
		return fmt.Errorf("needs exactly 2 ranks, not %d; start it with mpirun -n 2", n)
	}
	return nil
}

func manyPairs(n int) error {
	if n%2 != 0 {
		return fmt.Errorf("needs an even number of ranks, not %d; start it with mpirun -n %d", n, n+1)
	}
	return nil
}

func pingPong(t *trial) error {
	if t.leads {
		if err := t.send(); err != nil {
			return err
		}
		return t.recv()
	}
	if err := t.recv(); err != nil {
		return err
	}
	return t.send()
}

// stream ends with a reply, so that the leader's time covers the window's arrival.
func stream(t *trial) error {
	if t.leads {
		t.startSends()
		if err := t.wait(); err != nil {
			return err
		}
		_, _, err := mpi.RecvValue[int32](t.comm, t.peer, tagAck)
		return err
	}
	t.startReceives()
	if err := t.wait(); err != nil {
		return err
	}
	return mpi.SendValue(t.comm, int32(0), t.peer, tagAck)
}

func streamBothWays(t *trial) error {
	t.startReceives()
	t.startSends()
	return t.wait()
}
