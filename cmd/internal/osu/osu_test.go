package osu

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpitest"
	"github.com/nempi/nempi/tests/jobtest"
)

type outcome struct {
	status         int
	stdout, stderr string
	sent           int64 // bytes, by rank 0
}

// launch runs b on n ranks, of which only rank 0 may speak or fail.
func launch(t *testing.T, b Benchmark, n int, args string) outcome {
	t.Helper()
	all := make([]outcome, n)
	mpitest.Run(t, n, func(world *mpi.Comm) error {
		var stdout, stderr bytes.Buffer
		status, err := b.run(world, strings.Fields(args), &stdout, &stderr)
		all[world.Rank()] = outcome{status, stdout.String(), stderr.String(), world.Stats().BytesSent}
		return err
	})
	for _, other := range all[1:] {
		require.Equal(t, outcome{sent: other.sent}, other)
	}
	return all[0]
}

// column returns a field of every row, counting from the right if i is negative.
func column(table string, i int) string {
	var values []string
	for line := range strings.Lines(table) {
		if fields := strings.Fields(line); fields[0] != "#" {
			values = append(values, fields[(i+len(fields))%len(fields)])
		}
	}
	return strings.Join(values, " ")
}

func TestCommands(t *testing.T) {
	jobtest.SkipIfShort(t)
	dir := t.TempDir()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	const cmd = "github.com/nempi/nempi/cmd/"
	out, err := exec.CommandContext(ctx, "go", "build", "-o", dir, cmd+"mpirun", cmd+"osu_...").CombinedOutput()
	require.NoError(t, err, "%s", out)
	for _, b := range []Benchmark{Latency, Bandwidth, BiBandwidth, MessageRate, PutLatency, GetBandwidth} {
		mpirun := func(n string) *exec.Cmd {
			return exec.CommandContext(ctx, filepath.Join(dir, "mpirun"), "-n", n, filepath.Join(dir, b.name), "-m", "0:131072", "-i", "2", "-x", "1", "-c")
		}
		out, err := mpirun("2").CombinedOutput()
		require.NoError(t, err, "%s", out)
		require.Contains(t, string(out), "# nempi "+b.title)
		require.Equal(t, strings.Repeat("Pass ", 19), column(string(out), -1)+" ")

		odd := mpirun("3")
		out, _ = odd.CombinedOutput()
		require.Equal(t, statusUsage, odd.ProcessState.ExitCode(), "%s", out)
		require.Contains(t, string(out), "ranks, not 3")
	}
	for _, b := range []Benchmark{Barrier, Bcast, Allreduce, Allgather, Alltoall} {
		args := []string{"-n", "3", filepath.Join(dir, b.name), "-i", "2", "-x", "1"}
		if b.sized() {
			args = append(args, "-m", "131072", "-c")
		}
		out, err := exec.CommandContext(ctx, filepath.Join(dir, "mpirun"), args...).CombinedOutput()
		require.NoError(t, err, "%s", out)
		require.Contains(t, string(out), "# nempi "+b.title)
	}
}

func TestAllocatedBuffers(t *testing.T) {
	for _, b := range []Benchmark{Latency, Bandwidth, BiBandwidth, MessageRate, Bcast, Allreduce, Allgather, Alltoall} {
		got := launch(t, b, 2, "-m 0:8 -i 2 -x 0 -c --alloc-mem")
		require.Zero(t, got.status, got.stderr)
		require.Contains(t, got.stdout, "# [ buffers: mpi.Alloc ]\n")
	}
	for args, want := range map[string]error{"": mpi.ErrArg, "-A": nil} {
		b := Latency
		b.round = func(tr *trial) error {
			assert.ErrorIs(t, mpi.Release(tr.comm, tr.in[0]), want)
			assert.ErrorIs(t, mpi.Release(tr.comm, tr.out[0]), want)
			return nil
		}
		launch(t, b, 2, "-m 8:8 -i 1 -x 0 "+args)
	}
}

func TestSizes(t *testing.T) {
	for args, want := range map[string]string{
		"-m 0:4": "0 1 2 4", "-m 3:13": "3 6 12", "-m 2": "1 2", "-m :2": "1 2", "-m 2097152:": "2097152 4194304",
	} {
		require.Equal(t, want, column(launch(t, Latency, 2, "-i 1 -x 0 "+args).stdout, 0), args)
	}
}

func TestLayout(t *testing.T) {
	got := launch(t, Latency, 2, "-m 100 -i 3 -c -D vect:12:5")
	require.Equal(t, "16 32 64", column(got.stdout, 0))
	require.Equal(t, "Pass Pass Pass", column(got.stdout, 2))
	require.Equal(t, "5 10 25", column(got.stdout, 3))
}

func TestFlagsSetTheTraffic(t *testing.T) {
	const collectives = 64 // bytes, at most
	for _, c := range []struct {
		b     Benchmark
		ranks int
		args  string
		bytes int
	}{
		{Latency, 2, "-m 1000:1000 -i 5 -x 2", 7 * 1000},
		{Latency, 2, "-m 1000:1000 -i 5 -x 2 -D vect:10:3", 7 * 300},
		{Latency, 2, "-m 9000:9000 -i 5", 15 * 9000},
		{Bandwidth, 2, "-m 1000:1000", 110 * 64 * 1000},
		{Bandwidth, 2, "-m 9000:9000 -W 1", 22 * 9000},
		{MessageRate, 2, "-m 9000:9000 -W 1", 110 * 9000},
		{BiBandwidth, 2, "-m 1000:1000 -i 5 -x 0 -W 3", 5 * 3 * 1000},
		{MessageRate, 6, "-m 1000:1000 -i 5 -x 0 -W 3 -c", 10 * 3 * 1000},
	} {
		got := launch(t, c.b, c.ranks, c.args)
		require.Zero(t, got.status, got.stderr)
		require.InDelta(t, c.bytes, got.sent, collectives, "%s %s", c.b.name, c.args)
		figure, err := strconv.ParseFloat(column(got.stdout, 1), 64)
		require.NoError(t, err)
		require.GreaterOrEqual(t, figure, 0.0)
	}
}

func TestPairsStartEachWindowTogether(t *testing.T) {
	const ranks = 4
	var finished, early atomic.Int64
	var started [ranks]int64
	b := MessageRate
	b.round = func(t *trial) error {
		if finished.Load() < ranks*started[t.comm.Rank()] {
			early.Add(1)
		}
		started[t.comm.Rank()]++
		defer finished.Add(1)
		return MessageRate.round(t)
	}
	launch(t, b, ranks, "-m 8:8 -W 2 -x 20 -i 80")
	require.EqualValues(t, ranks*100, finished.Load())
	require.Zero(t, early.Load())
}

func TestFigures(t *testing.T) {
	o := &options{window: 4}
	require.Equal(t, []float64{250000}, Latency.summary(o, 1e6, []float64{0.5}))
	require.Equal(t, []float64{8}, Bandwidth.summary(o, 1e6, []float64{0.5}))
	require.Equal(t, []float64{16}, BiBandwidth.summary(o, 1e6, []float64{0.5}))
	require.Equal(t, []float64{48, 24}, MessageRate.summary(o, 2e6, []float64{0.75, 0.375, 0.375}))
	require.Equal(t, []float64{2e6}, Bcast.summary(o, 8, []float64{3, 1}))
	require.Equal(t, []float64{2e6, 1e6, 3e6}, Bcast.summary(&options{full: true}, 8, []float64{3, 1}))
}

func TestEverySizeUsesTheSamePages(t *testing.T) {
	for _, b := range []Benchmark{Latency, Alltoall} {
		starts := map[uintptr]int{}
		b.round = func(tr *trial) error {
			if tr.comm.Rank() == 0 {
				starts[reflect.ValueOf(tr.out[0]).Pointer()]++
				starts[reflect.ValueOf(tr.in[0]).Pointer()]++
			}
			return nil
		}
		launch(t, b, 2, "-m 25:100 -i 1 -x 0")
		require.Len(t, starts, 2)
		for start, sizes := range starts {
			require.Equal(t, 3, sizes)
			require.Zero(t, start%uintptr(os.Getpagesize()))
		}
	}
}

func TestValidationFails(t *testing.T) {
	flip := func(at int) func(*trial) { return func(t *trial) { t.in[len(t.in)-1][at] ^= 1 } }
	for name, c := range map[string]struct {
		b     Benchmark
		ranks int
		args  string
		spoil func(*trial)
	}{
		"last byte":        {Latency, 2, "", flip(99)},
		"in a block":       {Latency, 2, "-D vect:8:2", flip(9)},
		"in a gap":         {Latency, 2, "-D vect:8:2", flip(10)},
		"past the layout":  {Latency, 2, "-D vect:8:2", flip(96)},
		"out of order":     {Bandwidth, 2, "", func(t *trial) { copy(t.in[0], t.in[1]) }},
		"own message":      {BiBandwidth, 2, "", func(t *trial) { copy(t.in[0], t.out[0]) }},
		"in a second pair": {MessageRate, 4, "", flip(0)},
	} {
		b := c.b
		b.round = func(t *trial) error {
			err := c.b.round(t)
			if t.comm.Rank() == c.ranks-1 {
				c.spoil(t)
			}
			return err
		}
		got := launch(t, b, c.ranks, "-m 100:200 -i 2 -x 0 -c "+c.args)
		require.Equal(t, statusInvalid, got.status, name)
		require.Contains(t, got.stdout, "Fail", name)
		require.Equal(t, b.name+": validation failed at size 100: wrong bytes in 2 of the messages\n", got.stderr, name)
	}

	lost := Latency
	lost.round = func(t *trial) error { t.receives = true; return nil }
	require.Contains(t, launch(t, lost, 2, "-m 1 -i 300 -c").stderr, "in 600 of the messages")
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		b          Benchmark
		ranks      int
		args, want string
	}{
		{Latency, 1, "", "exactly 2 ranks, not 1"},
		{BiBandwidth, 4, "", "exactly 2 ranks, not 4"},
		{MessageRate, 3, "", "even number of ranks, not 3"},
		{Latency, 2, "-W 4", "not defined: -W"},
		{Latency, 2, "8", `unexpected argument "8"`},
		{Latency, 2, "-m 8:4", "MIN 8 is above MAX 4"},
		{Latency, 2, "-m :", "want MIN:MAX"},
		{Latency, 2, "-m 1:4k", `"4k" is not a whole number`},
		{Latency, 2, "-m 99999999999", "from 0 to 4294967296"},
		{Latency, 2, "-i 0", "-i"},
		{Latency, 2, "-x -1", "-x"},
		{Latency, 2, "-D indx:f", "want vect:STRIDE:BLOCK"},
		{Latency, 2, "-D vect:0:0", "stride: "},
		{Latency, 2, "-D vect:4:8", `block: "8" is not a whole number from 1 to 4`},
		{Latency, 2, "-D vect:64:8 -m 32", "holds a stride of 64"},
		{Bandwidth, 2, "-W 0", "-W"},
		{Barrier, 2, "-m 8", "not defined: -m"},
		{Allreduce, 2, "-m 3 -T mpi_int", "multiple of an element's 4 bytes"},
		{Allreduce, 2, "-T all", "want mpi_char, mpi_int or mpi_float"},
		{Alltoall, 3, "-m 2147483648", "3 parts of 2147483648 bytes"},
		{Bandwidth, 2, "-c -W 2000", "lower -W or -m"},
	} {
		got := launch(t, c.b, c.ranks, c.args)
		require.Equal(t, statusUsage, got.status, c.args)
		require.Contains(t, got.stderr, c.want)
		require.Equal(t, 1, strings.Count(got.stderr, "\n"), got.stderr)
		require.Empty(t, got.stdout)
	}
}

func TestHelpNeedsNoPeer(t *testing.T) {
	got := launch(t, Latency, 1, "-h")
	require.Zero(t, got.status)
	require.Contains(t, got.stdout, "-D vect:STRIDE:BLOCK")
}
