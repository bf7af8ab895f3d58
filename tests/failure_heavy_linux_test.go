//go:build heavy

package tests

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	ossignal "os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

var (
	kills         = flag.Int("kills", 200, "how many jobs TestHeavyJobsAreKilledAtRandom kills")
	firstKillSeed = flag.Uint64("kill-seed", 0, "the first such job's seed; each later job's is one more")
)

const (
	// killSeedVariable carries a job's seed to its ranks.
	killSeedVariable = "KILL_SEED"

	// witnessFD is a pipe that every process of a job inherits. It is above those that mpirun sets.
	witnessFD = 9
)

// A phase is a point in a job's life. The signal comes a random time after one.
type phase string

const (
	launched   phase = "launch" // of mpirun
	beforeInit phase = "Init"
	inTraffic  phase = "traffic"
	finalizing phase = "Finalize"
	exiting    phase = "exit"
)

// late reports whether a job that is killed after p would also end by itself.
func (p phase) late() bool { return p == finalizing || p == exiting }

// A killing is a job and its end, which the test and the ranks derive alike from a seed.
type killing struct {
	nodes    []int // the ranks of each mpirun; several join
	size     int   // of the messages
	shared   bool  // they are from Alloc
	grace    bool
	env      []string
	rank     int  // the victim, or the rank whose phase counts
	node     int  // that rank's
	launcher bool // the victim is that node's mpirun
	signal   syscall.Signal
	phase    phase
	delay    time.Duration
}

func oneOf[T any](random *rand.Rand, from ...T) T { return from[random.IntN(len(from))] }

func newKilling(seed uint64) killing {
	random := rand.New(rand.NewPCG(seed, 0))
	k := killing{
		nodes: []int{2 + random.IntN(3)}, size: oneOf(random, 8, 4*kib, 100*kib, mib, 4*mib),
		shared: random.IntN(4) == 0, grace: random.IntN(4) == 0, launcher: random.IntN(2) == 0,
		env:    []string{"NEMPI_LMT=" + oneOf(random, "auto", "pipeline"), "NEMPI_TRANSPORT=" + oneOf(random, "auto", "auto", "tcp")},
		signal: oneOf(random, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGKILL, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP),
		phase:  oneOf(random, launched, beforeInit, beforeInit, inTraffic, inTraffic, finalizing, exiting),
		delay:  time.Duration(random.Int64N(int64(160 * time.Microsecond << random.IntN(8)))),
	}
	if seed%3 == 0 {
		k.nodes = []int{1 + random.IntN(2), 1 + random.IntN(2), 1}[:2+random.IntN(2)]
	}
	k.node = random.IntN(len(k.nodes))
	k.rank = random.IntN(k.nodes[k.node])
	for _, ranks := range k.nodes[:k.node] {
		k.rank += ranks
	}
	k.launcher = k.launcher || k.phase == launched
	return k
}

// program is each rank's. A rank that is the victim signals itself, and one whose mpirun is tells the test when.
func (k killing) program() {
	witness, chosen := os.NewFile(witnessFD, "witness"), os.Getenv("PMI_RANK") == strconv.Itoa(k.rank)
	reach := func(p phase) {
		switch {
		case p != k.phase || !chosen:
		case k.launcher:
			fmt.Fprintln(witness, p)
		default:
			time.AfterFunc(k.delay, func() {
				fmt.Fprintln(witness, time.Now().UnixNano())
				killWith(os.Getpid(), k.signal)
			})
		}
	}
	reach(beforeInit)
	mpi.Run(func(c *mpi.Comm) error {
		from, to := (c.Rank()+c.Size()-1)%c.Size(), (c.Rank()+1)%c.Size()
		src, want, dst := pattern(k.size, c.Rank()), pattern(k.size, from), make([]byte, k.size)
		if k.shared {
			src = append(ok(mpi.Alloc[byte](c, k.size))[:0], src...)
		}
		for round := 0; round < 3 || !k.phase.late(); round++ {
			if err := c.Barrier(); err != nil {
				return err
			}
			if round == 0 {
				reach(inTraffic)
			}
			if _, err := mpi.Sendrecv(c, dst, from, 0, src, to, 0); err != nil {
				return err
			}
			mustMatch(want, dst)
			clear(dst)
		}
		reach(finalizing)
		return nil
	})
	if reach(exiting); chosen && k.phase == exiting {
		time.Sleep(k.delay) // so that the exit races with the signal
	}
	os.Exit(0)
}

// start starts the job's mpiruns, the victim's last. They share temp, and hold the pipe's other end.
func (k killing) start(t *testing.T, mpirun string, seed uint64, temp string) (nodes []*exec.Cmd, witness *os.File) {
	witness, held, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, witness.Close()) })
	flags := []string{"-timeout", "1m"}
	if k.grace {
		flags = append(flags, "-grace", "1m")
	}
	if len(k.nodes) > 1 {
		flags = append(flags, "-join", jobtest.JoinAddress(), "-nodes", strconv.Itoa(len(k.nodes)))
		if k.phase == launched { // the others cannot tell a node that died early from one that is late
			flags = append(flags, "-join-timeout", "2s")
		}
	}
	nodes = make([]*exec.Cmd, len(k.nodes))
	for i := range nodes {
		node := (k.node + 1 + i) % len(nodes)
		args := append(slices.Clip(flags), "-n", strconv.Itoa(k.nodes[node]))
		if len(nodes) > 1 {
			args = append(args, "-node", strconv.Itoa(node))
		}
		cmd := exec.CommandContext(t.Context(), mpirun, append(args, ok(os.Executable()), "-test.run=^TestHeavyJobsAreKilledAtRandom$")...)
		cmd.Env = slices.Concat(jobtest.RankEnv(), k.env, []string{jobtest.Secret, "TMPDIR=" + temp, fmt.Sprint(killSeedVariable, "=", seed)})
		cmd.Stderr, cmd.ExtraFiles = new(strings.Builder), []*os.File{witnessFD - 3: held}
		require.NoError(t, cmd.Start())
		nodes[node] = cmd
	}
	require.NoError(t, held.Close())
	return nodes, witness
}

// run kills the job, checks that it leaves nothing, and returns how each mpirun ended,
// and how long the last process outlived the signal. That is 0 if the job ended first.
func (k killing) run(t *testing.T, mpirun string, seed uint64) (results []jobtest.Result, outlived time.Duration) {
	temp := t.TempDir()
	nodes, witness := k.start(t, mpirun, seed, temp)
	var said string
	if k.phase != launched {
		require.NoError(t, witness.SetDeadline(time.Now().Add(time.Minute+deathPatience)))
		said, _ = bufio.NewReader(witness).ReadString('\n') // nothing, if the job has ended
	}
	var signalled time.Time
	if k.launcher {
		time.Sleep(k.delay)
		signalled = time.Now()
		require.NoError(t, nodes[k.node].Process.Signal(k.signal))
	} else if said != "" {
		signalled = time.Unix(0, ok(strconv.ParseInt(strings.TrimSpace(said), 10, 64)))
	}

	require.NoError(t, witness.SetDeadline(time.Now().Add(deathPatience)))
	_, err := witness.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF, "a process is left")
	if !signalled.IsZero() {
		outlived = time.Since(signalled)
	}
	for _, node := range nodes {
		_ = node.Wait() // the status says all
		result := jobtest.Result{Status: node.ProcessState.ExitCode(), Stderr: fmt.Sprint(node.Stderr)}
		if status := node.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
			result.Status = 128 + int(status.Signal()) // as a shell has it
		}
		results = append(results, result)
	}
	require.Empty(t, ok(os.ReadDir(temp)), "files are left")
	return results, outlived
}

// judge checks each mpirun's status and message, and returns how the job ended.
func (k killing) judge(t *testing.T, results []jobtest.Result) (outcome string) {
	name, outcome := unix.SignalName(k.signal), "killed"
	nodeIsLost := k.launcher && k.signal == syscall.SIGKILL
	var others []int
	for node, got := range results {
		status, cause := 128+int(k.signal), "ended by "+name
		switch {
		case !k.launcher:
			cause = fmt.Sprintf("rank %d was killed by %s", k.rank, name)
		case nodeIsLost && node == k.node:
			cause = ""
		case nodeIsLost:
			status, cause = 1, fmt.Sprintf(".*node %d\\b.*", k.node)
		}
		if !nodeIsLost || node != k.node {
			others = append(others, got.Status)
		}
		switch {
		case k.phase.late() && got == jobtest.Result{}:
			outcome = "ended first"
		case k.phase == launched && len(results) > 1 && got.Status == 1 && strings.Contains(got.Stderr, "-join-timeout"):
			outcome = "never joined"
		case cause == "", k.phase == launched && node == k.node && got.Stderr == "": // before mpirun catches signals
			require.Equal(t, status, got.Status, "node %d", node)
		default:
			require.Equal(t, status, got.Status, "node %d", node)
			require.Regexp(t, `(?m)^mpirun: `+cause+`\n\z`, got.Stderr, "node %d", node)
			if !k.launcher && !k.grace {
				require.Equal(t, "mpirun: "+cause+"\n", got.Stderr, "node %d", node)
			}
		}
	}
	// Without node 0, the others cannot agree on whether the job had ended.
	if k.phase != launched && (!nodeIsLost || k.node != 0) {
		require.LessOrEqual(t, len(slices.Compact(others)), 1, "the nodes disagree")
	}
	return outcome
}

// Each job's seed is its subtest's name, and -kill-seed N -kills 1 repeats it. Every third job is of joined nodes.
func TestHeavyJobsAreKilledAtRandom(t *testing.T) {
	if jobtest.IsRank() {
		newKilling(ok(strconv.ParseUint(os.Getenv(killSeedVariable), 10, 64))).program()
	}
	// A signal that this process ignores, as in the background, would start out ignored in mpirun.
	for _, sig := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		if ossignal.Ignored(sig) {
			ossignal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	mpirun := jobtest.Build(t, "github.com/nempi/nempi/cmd/mpirun")
	var mu sync.Mutex
	outlived := map[string][]time.Duration{}
	t.Cleanup(func() {
		for _, outcome := range slices.Sorted(maps.Keys(outlived)) {
			times := slices.Sorted(slices.Values(outlived[outcome]))
			t.Logf("%d %s; from the signal to the last exit: median %v, at most %v", len(times), outcome, times[len(times)/2], times[len(times)-1])
		}
	})
	for i := range uint64(*kills) {
		seed := *firstKillSeed + i
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			k := newKilling(seed)
			results, took := k.run(t, mpirun, seed)
			t.Logf("%+v\nended after %v: %+v", k, took, results)
			outcome := k.judge(t, results)
			if len(k.nodes) > 1 {
				outcome += ", of joined nodes"
			}
			mu.Lock()
			defer mu.Unlock()
			outlived[outcome] = append(outlived[outcome], took)
		})
	}
}
