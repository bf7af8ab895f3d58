package am_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/am"
	"github.com/nempi/nempi/mpi/mpitest"
	"github.com/nempi/nempi/tests/jobtest"
)

const (
	// roundTripsVariable makes the test binary a rank of BenchmarkRoundTrip.
	roundTripsVariable = "AM_BENCHMARK_ROUNDS"
	tripsPerRound      = 20000
)

// BenchmarkRoundTrip times 8 bytes there and back between two processes, in
// three ways. One iteration is a round of each, so that a change in where the
// cores lie affects all three alike. It reports medians over the rounds.
func BenchmarkRoundTrip(b *testing.B) {
	mpirun := filepath.Join(b.TempDir(), "mpirun")
	out, err := exec.Command("go", "build", "-o", mpirun, "github.com/nempi/nempi/cmd/mpirun").CombinedOutput()
	require.NoError(b, err, "%s", out)
	self, err := os.Executable()
	require.NoError(b, err)
	b.ResetTimer()
	out, err = exec.Command(mpirun, "-n", "2", "-timeout", "5m", "-env", roundTripsVariable, strconv.Itoa(b.N), self).CombinedOutput()
	require.NoError(b, err, "%s", out)
	var medians [5]float64
	_, err = fmt.Sscan(string(out), &medians[0], &medians[1], &medians[2], &medians[3], &medians[4])
	require.NoError(b, err, "%s", out)
	b.ReportMetric(0, "ns/op")
	for i, unit := range []string{"ns/SendRecv", "ns/reply", "ns/Post", "reply/SendRecv", "Post/SendRecv"} {
		b.ReportMetric(medians[i], unit)
	}
}

func timeRoundTrips(c *mpi.Comm, rounds string) error {
	n, err := strconv.Atoi(rounds)
	var series [5][]float64
	for range n {
		plain := timeSendRecv(c)
		reply, post := timeReply(c), timePost(c)
		for i, v := range []float64{plain, reply, post, reply / plain, post / plain} {
			series[i] = append(series[i], v)
		}
	}
	for i := 0; i < len(series) && c.Rank() == 0 && n > 0; i++ {
		slices.Sort(series[i])
		fmt.Println(series[i][n/2])
	}
	return err
}

func perTrip(began time.Time) float64 { return float64(time.Since(began)) / tripsPerRound }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// timeSendRecv runs with no endpoint open, which could only slow it.
func timeSendRecv(c *mpi.Comm) float64 {
	buf, peer := make([]byte, 8), 1-c.Rank()
	check(c.Barrier())
	began := time.Now()
	for i := range 2 * tripsPerRound {
		if i%2 == c.Rank() {
			check(mpi.Send(c, buf, peer, 0))
		} else {
			check(errOf(mpi.Recv(c, buf, peer, 0)))
		}
	}
	return perTrip(began)
}

func timeReply(c *mpi.Comm) (ns float64) {
	left, done := tripsPerRound, make(chan struct{})
	e := open(c, handlers{
		"ping": func(e *am.Endpoint, m am.Message) { check(e.Send(m.Source, "pong", nil, m.Payload)) },
		"pong": func(e *am.Endpoint, m am.Message) {
			if left--; left == 0 {
				close(done)
			} else {
				check(e.Send(m.Source, "ping", nil, m.Payload))
			}
		},
	})
	if began := time.Now(); c.Rank() == 0 {
		check(e.Send(1, "ping", nil, make([]byte, 8)))
		<-done
		ns = perTrip(began)
	}
	check(c.Barrier())
	check(e.Close())
	return ns
}

func timePost(c *mpi.Comm) float64 {
	e, payload := open(c, handlers{"ping": ignore}), all(make([]byte, 8))
	began := time.Now()
	for i := 0; i < tripsPerRound && c.Rank() == 0; i++ {
		sent, handled := e.Post(1, "ping", nil, payload)
		check(errOf(sent.Wait()))
		check(errOf(handled.Wait()))
	}
	ns := perTrip(began)
	check(c.Barrier())
	check(e.Close())
	return ns
}

// BenchmarkFlood sends to a handler that takes 10 µs, and reports the most that
// the live heap of both ranks grew by.
func BenchmarkFlood(b *testing.B) {
	for _, size := range []int{8, 1 << 10, 9 << 10, 1 << 20} {
		b.Run(strconv.Itoa(size), func(b *testing.B) {
			var peak int
			payload := make([]byte, size)
			mpitest.Run(b, 2, func(c *mpi.Comm) error {
				e := open(c, handlers{"slow": func(*am.Endpoint, am.Message) {
					for began := time.Now(); time.Since(began) < 10*time.Microsecond; {
					}
				}})
				if c.Rank() == 0 {
					before := jobtest.LiveHeap()
					for i := range b.N {
						check(e.Send(1, "slow", nil, payload))
						if (b.N-1-i)%(b.N/16+1) == 0 {
							peak = max(peak, jobtest.LiveHeap()-before)
						}
					}
				}
				check(c.Barrier())
				return e.Close()
			})
			b.ReportMetric(float64(peak)/(1<<20), "MiB-held")
		})
	}
}
