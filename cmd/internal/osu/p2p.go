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
	figures: func(_ load, seconds float64) []float64 { return []float64{seconds / 2 * 1e6} },
}

// Bandwidth is the rate of windows of messages from one rank to another.
var Bandwidth = Benchmark{
	name: "osu_bw", title: "Bandwidth Test", columns: []string{"Bandwidth (MB/s)"},
	small: smallStream, large: largeStream, windowed: true, ranks: onePair, round: stream,
	figures: func(l load, seconds float64) []float64 { return []float64{l.megabytes / seconds} },
}

// BiBandwidth is the rate of windows that go both ways at once, added up.
var BiBandwidth = Benchmark{
	name: "osu_bibw", title: "Bi-Directional Bandwidth Test", columns: []string{"Bandwidth (MB/s)"},
	small: smallStream, large: largeStream, windowed: true, ranks: onePair, round: streamBothWays,
	figures: func(l load, seconds float64) []float64 { return []float64{2 * l.megabytes / seconds} },
}

// MessageRate is [Bandwidth] over many pairs at once, in bytes and in messages.
// Like its namesake, it has as many rounds at long sizes as at short ones.
var MessageRate = Benchmark{
	name: "osu_mbw_mr", title: "Multiple Bandwidth / Message Rate Test", columns: []string{"MB/s", "Messages/s"},
	small: smallStream, large: smallStream, windowed: true, pace: pace{barriers: 2}, ranks: manyPairs, round: stream,
	figures: func(l load, seconds float64) []float64 {
		return []float64{l.megabytes / seconds, l.messages / seconds}
	},
}

// runPairs returns the leaders' seconds in a round at one size, and how many messages -c found wrong.
func (b Benchmark) runPairs(m buffers, size int, n loops) (seconds []float64, wrong int, err error) {
	seconds, err = b.measure(m.trial(size, false), n)
	if err == nil && m.check {
		wrong, err = b.validate(m.trial(size, true), n.timed)
	}
	return seconds, wrong, err
}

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
		_, err := mpi.Recv(t.comm, t.ack, t.peer, tagAck)
		return err
	}
	t.startReceives()
	if err := t.wait(); err != nil {
		return err
	}
	return mpi.Send(t.comm, t.ack, t.peer, tagAck)
}

func streamBothWays(t *trial) error {
	t.startReceives()
	t.startSends()
	return t.wait()
}
