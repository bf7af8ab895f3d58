// Package soak runs jobs that mix every kind of call at random, and check every
// byte. docs/reliability.md says how to run it.
//
// This file starts the jobs. Each rank is the test binary again (rank_test.go),
// whose goroutines take steps of the kinds that the other files hold.
package soak

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

var (
	total     = flag.Duration("soak", 4*time.Second, "how long to start job after job")
	firstSeed = flag.Uint64("seed", 1, "the first job's seed; each later job's is one more")
	transport = flag.String("transport", "both", "shm, tcp or both")
	jobTime   = flag.Duration("job", 0, "how long each job lasts; by default that depends on -soak")
)

const (
	// jobVariable carries a job to its ranks, as JSON.
	jobVariable = "SOAK_JOB"

	// patience is how long a job may outlast its time. Its ranks stop by the
	// clock, so load slows only the last few steps, and only a hang takes this long.
	patience = 2 * time.Minute

	// In a soak of longSoak or more, one job in longEvery lasts for longJob. That
	// number is odd, so that the transports take turns at it.
	longSoak, longJob, longEvery = 3 * time.Minute, time.Minute, 15

	// steadyJob is the shortest job whose memory is judged: before that, caches still fill.
	steadyJob = 30 * time.Second
)

func TestMain(m *testing.M) {
	if !jobtest.IsRank() {
		jobtest.Main(m)
		return
	}
	var j job
	check(json.Unmarshal([]byte(os.Getenv(jobVariable)), &j))
	lmt.AlwaysDirect = j.Direct
	mpi.Run(j.rank)
}

// A job is all that its ranks need to know to agree on every step.
type job struct {
	Seed         uint64
	Ranks, Lanes int
	Time         time.Duration
	Short        bool   // only short messages, and so many more of them
	Direct       bool   // every message that can goes by direct copy
	Shared       bool   // half of the buffers are from Alloc
	Steady       bool   // whether memory is judged
	Only         string // the one kind of step to take, if any
	Fault        fault
	PidPipe      string // where each rank writes its pid

	env     []string
	timeout time.Duration
}

// newJob derives a job's shape from its seed.
func newJob(seed uint64, length time.Duration) job {
	rng := rand.New(rand.NewPCG(seed, 0))
	way := *transport
	if way == "both" {
		way = []string{"tcp", "shm"}[seed%2]
	}
	j := job{
		Seed: seed, Ranks: 2 + rng.IntN(pick(rng, 3, 7, 15, 15)), Lanes: 2 + rng.IntN(3),
		Time: length, Steady: length >= steadyJob, timeout: length + patience,
		env: []string{
			"NEMPI_TRANSPORT=" + map[string]string{"shm": "auto", "tcp": "tcp"}[way],
			"NEMPI_LMT=" + pick(rng, "auto", "pipeline"),
			"GOGC=" + pick(rng, "5", "25", "100"),
		},
	}
	if procs := pick(rng, 0, 0, 1, 4); procs > 0 {
		j.env = append(j.env, fmt.Sprint("GOMAXPROCS=", procs))
	}
	j.Short, j.Direct = rng.IntN(4) == 0, rng.IntN(2) == 0
	j.Shared = rng.IntN(3) > 0
	return j
}

func (j job) run(t *testing.T) jobtest.Result {
	t.Helper()
	var stop func()
	j.PidPipe, stop = pauseAtRandom(t, j.Seed, j.Ranks)
	defer stop()
	self, err := os.Executable()
	require.NoError(t, err)
	encoded, err := json.Marshal(j)
	require.NoError(t, err)
	// The timeout prints the stall report; an earlier one could be due to load alone.
	env := append([]string{jobVariable + "=" + string(encoded), "NEMPI_STALL=0"}, j.env...)
	return jobtest.Job{Env: env, Timeout: j.timeout}.Mpirun(t, "-n", strconv.Itoa(j.Ranks), self)
}

// lengthOf returns how long a soak's job with that index lasts.
func lengthOf(index int, left time.Duration) time.Duration {
	switch {
	case *jobTime > 0:
		return *jobTime
	case *total >= longSoak && index%longEvery == 1 && left >= longJob:
		return longJob
	}
	return min(*total/8, 4*time.Second)
}

func TestSoak(t *testing.T) {
	require.Contains(t, []string{"shm", "tcp", "both"}, *transport, "-transport")
	if deadline, ok := t.Deadline(); ok && *total >= longSoak && time.Until(deadline) < *total+patience {
		t.Fatalf("go test would end a soak of %v early; add -timeout 0", *total)
	}
	start := time.Now()
	for i := 0; i == 0 || time.Since(start) < *total; i++ {
		j := newJob(*firstSeed+uint64(i), lengthOf(i, *total-time.Since(start)))
		t.Run(fmt.Sprint("seed=", j.Seed), func(t *testing.T) {
			defer func() {
				if t.Failed() {
					t.Logf("repeat with: go test ./tests/soak -run TestSoak -soak 0 -seed %d -job %v -transport %s", j.Seed, j.Time, *transport)
				}
			}()
			result := j.run(t)
			t.Logf("%d ranks of %d lanes, %v, %v\n%s", j.Ranks, j.Lanes, j.Time, j.env, result.Stdout)
			if result.Status != 0 || result.Stderr != "" {
				t.Fatalf("status %d, and on standard error:\n%s", result.Status, result.Stderr)
			}
		})
	}
}
