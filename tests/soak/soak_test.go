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
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/mpi"
	_ "github.com/nempi/nempi/mpi/mpitls" // for NEMPI_ENCRYPT=on
	"github.com/nempi/nempi/tests/jobtest"
)

var (
	total     = flag.Duration("soak", 4*time.Second, "how long to start job after job")
	firstSeed = flag.Uint64("seed", 1, "the first job's seed; each later job's is one more")
	transport = flag.String("transport", "all", "shm, tcp, tls, or all in turn")
	jobTime   = flag.Duration("job", 0, "how long each job lasts; by default that depends on -soak")
)

const (
	// jobVariable carries a job to its ranks, as JSON.
	jobVariable = "SOAK_JOB"

	// patience is how long a job may outlast its time. Its ranks stop by the
	// clock, so load slows only the last few steps, and only a hang takes this long.
	patience = 2 * time.Minute

	// In a soak of longSoak or more, one job in longEvery lasts for longJob. That
	// number is prime, so that the transports take turns at it.
	longSoak, longJob, longEvery = 3 * time.Minute, time.Minute, 17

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
	mpi.RunContext(j.rank)
}

// A job is all that its ranks need to know to agree on every step.
type job struct {
	Seed         uint64
	Ranks, Lanes int
	Nodes        int // how many mpiruns join, each with a block of the ranks; or 0
	Time         time.Duration
	Short        bool   // only short messages, and so many more of them
	Direct       bool   // every message that can goes by direct copy
	Shared       bool   // half of the buffers are from Alloc
	Steady       bool   // whether memory is judged
	Only         string // the one kind of step to take, if any
	Fault        fault
	PidPipe      string // where each rank writes its pid
	Dir          string // for the ranks' files

	flag    string // one of mpirun's diagnostics, or none
	env     []string
	timeout time.Duration
}

// newJob derives a job's shape from its seed.
func newJob(seed uint64, length time.Duration) job {
	rng := rand.New(rand.NewPCG(seed, 0))
	way := *transport
	if way == "all" {
		way = []string{"tls", "shm", "tcp"}[seed%3]
	}
	j := job{
		Seed: seed, Ranks: 2 + rng.IntN(pick(rng, 3, 7, 15, 15)), Lanes: 2 + rng.IntN(3),
		Time: length, Steady: length >= steadyJob, timeout: length + patience,
		env: []string{
			"NEMPI_LMT=" + pick(rng, "auto", "pipeline"),
			"GOGC=" + pick(rng, "5", "25", "100"),
		},
	}
	if procs := pick(rng, 0, 0, 1, 4); procs > 0 {
		j.env = append(j.env, fmt.Sprint("GOMAXPROCS=", procs))
	}
	j.Short, j.Direct = rng.IntN(4) == 0, rng.IntN(2) == 0
	j.Shared = rng.IntN(3) > 0
	j.flag = pick(rng, "", "", "", "", "-stats", "-check")
	if way == "tls" {
		j.env = append(j.env, "NEMPI_ENCRYPT=on")
	}
	// Half of the jobs on the network have shared memory too, within each node.
	if way != "shm" && rng.IntN(2) == 0 {
		j.Nodes = min(j.Ranks, 2+rng.IntN(3))
	} else if way != "shm" {
		j.env = append(j.env, "NEMPI_TRANSPORT=tcp")
	}
	return j
}

func (j job) run(t *testing.T) jobtest.Result {
	t.Helper()
	var stop func()
	j.PidPipe, stop = pauseAtRandom(t, j.Seed, j.Ranks)
	defer stop()
	j.Dir = t.TempDir()
	self, err := os.Executable()
	require.NoError(t, err)
	encoded, err := json.Marshal(j)
	require.NoError(t, err)
	// The timeout prints the stall report; an earlier one could be due to load alone.
	env := append([]string{jobVariable + "=" + string(encoded), "NEMPI_STALL=0"}, j.env...)
	result := j.launch(t, jobtest.Job{Env: append(env, jobtest.Secret), Timeout: j.timeout}, self)
	if result.Status == 0 {
		require.Empty(t, ok(os.ReadDir(j.Dir)), "files are left")
	}
	return result
}

// launch runs the job's one mpirun, or all of its nodes, whose results it merges.
func (j job) launch(t *testing.T, launcher jobtest.Job, program string) jobtest.Result {
	t.Helper()
	if j.Nodes == 0 {
		return launcher.Mpirun(t, append(strings.Fields(j.flag), "-n", strconv.Itoa(j.Ranks), program)...)
	}
	address, results := jobtest.JoinAddress(), make([]jobtest.Result, j.Nodes)
	var wg sync.WaitGroup
	for node := range results {
		lo, hi := mpi.Block(j.Ranks, j.Nodes, node)
		flags := strings.Fields(fmt.Sprintf("%s -join %s -nodes %d -node %d -n %d", j.flag, address, j.Nodes, node, hi-lo))
		wg.Go(func() {
			t.Run(fmt.Sprint("node=", node), func(t *testing.T) { results[node] = launcher.Mpirun(t, append(flags, program)...) })
		})
	}
	wg.Wait()
	all := results[0]
	for _, other := range results[1:] {
		all.Status, all.Stderr = max(all.Status, other.Status), other.Stderr+all.Stderr
	}
	return all
}

// withoutStats returns what a job said on standard error, but for the summary of -stats,
// which must have counted a region for each step of each rank.
func (j job) withoutStats(t *testing.T, result jobtest.Result) string {
	t.Helper()
	if j.flag != "-stats" || result.Status != 0 {
		return result.Stderr
	}
	var steps int
	_, err := fmt.Sscan(result.Stdout, &steps)
	require.NoError(t, err, "the job printed no count of its steps")
	before, summary, _ := strings.Cut(result.Stderr, "mpirun: traffic\n")
	require.Regexp(t, fmt.Sprintf(`(?m)^ +step +%d `, steps*j.Ranks), strings.ReplaceAll(summary, ",", ""))
	return before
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
	jobtest.SkipIfShort(t) // a job's or a node's subtest would skip only itself
	require.Contains(t, []string{"shm", "tcp", "tls", "all"}, *transport, "-transport")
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
			t.Logf("%d ranks of %d lanes on %d joined nodes, %v, %v %s\n%s", j.Ranks, j.Lanes, j.Nodes, j.Time, j.env, j.flag, result.Stdout)
			if result.Status != 0 || j.withoutStats(t, result) != "" {
				t.Fatalf("status %d, and on standard error:\n%s", result.Status, result.Stderr)
			}
		})
	}
}
