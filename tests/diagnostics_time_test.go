package tests

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
	"github.com/nempi/nempi/tests/proctest"
)

// scratch returns a path in a temporary directory, which a rank does not make.
func scratch(t *testing.T, name string) string {
	if jobtest.IsRank() {
		return name
	}
	return filepath.Join(t.TempDir(), name)
}

const hostileName = "a\"\\\x00\n\t\x1b[2J%s\u202e</script>"

func TestRegionsAreInTheTraceAndTheStats(t *testing.T) {
	t.Parallel()
	path := scratch(t, "trace.json")
	result := diagnose(t, jobtest.Job{Ranks: 2}, "-stats -trace "+path, func(c *mpi.Comm) error {
		c.Region("endless")
		endOuter := c.Region("outer")
		for range 3 {
			end := c.Region("inner")
			ok(0, c.Barrier())
			end()
			end()
		}
		endOuter()
		var workers sync.WaitGroup
		for range 4 {
			workers.Go(func() {
				for range 50 {
					c.Region("worker")()
				}
			})
		}
		workers.Wait()
		c.Region(hostileName)()
		return nil
	})
	require.Zero(t, result.Status, result.Stderr)
	for _, row := range []string{`region +calls +mean +longest +on rank +waiting`, `endless +2 .*%  2 not ended`, `outer +2 .*%`, `inner +6 .*%`, `worker +400 .*%`} {
		require.Regexp(t, `(?m)^ +`+row+`$`, result.Stderr)
	}
	require.Contains(t, result.Stderr, fmt.Sprintf("%q", hostileName))
	require.NotRegexp(t, "[\x00\t\x1b\u202e]", result.Stderr)

	type slice struct {
		Name, Cat string
		Pid, Tid  int
		Ts, Dur   float64
	}
	var file struct{ TraceEvents []slice }
	require.NoError(t, json.Unmarshal(ok(os.ReadFile(path)), &file))
	regions, free := map[string][]slice{}, map[int]float64{}
	for _, s := range file.TraceEvents {
		if s.Cat == "region" && s.Pid == 1 {
			require.Greater(t, s.Ts, free[s.Tid], "two slices of one track overlap")
			regions[s.Name], free[s.Tid] = append(regions[s.Name], s), s.Ts+s.Dur
		}
	}
	for name, count := range map[string]int{"endless": 1, "outer": 1, "inner": 3, "worker": 200, hostileName: 1} {
		require.Len(t, regions[name], count, name)
	}
	for _, inner := range regions["inner"] {
		outer := regions["outer"][0]
		require.True(t, outer.Ts < inner.Ts && inner.Ts+inner.Dur < outer.Ts+outer.Dur && outer.Tid < inner.Tid)
	}
}

func TestCountlessRegionsTakeBoundedRoom(t *testing.T) {
	t.Parallel()
	path := scratch(t, "trace.json")
	result := diagnose(t, jobtest.Job{Ranks: 1}, "-stats -trace "+path, func(c *mpi.Comm) error {
		for i := range 5000 {
			c.Region(fmt.Sprint(i, strings.Repeat("\x00", 1000)))
		}
		return nil
	})
	require.Zero(t, result.Status, result.Stderr)
	require.Regexp(t, `\(other regions\) +4000 `, result.Stderr)
	trace := string(ok(os.ReadFile(path)))
	require.Equal(t, 5000, strings.Count(trace, `"cat":"region"`))
	require.Less(t, strings.Count(trace, "thread_name"), 300)
}

func TestTraceNamesEachFormOfACollective(t *testing.T) {
	for _, transport := range []string{"auto", "tcp"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			path := scratch(t, "trace.json")
			result := diagnose(t, jobtest.Job{Ranks: 3, Env: []string{"NEMPI_TRANSPORT=" + transport}}, "-trace "+path, func(c *mpi.Comm) error {
				// Another goroutine's wait must not hide them.
				var other sync.WaitGroup
				other.Go(func() { await(c, c.Rank()) })
				for _, n := range []int{1, 100_000} {
					src, dst, all := make([]int, n), make([]int, n), make([]int, 3*n)
					ok(0, errors.Join(c.Barrier(), mpi.Bcast(c, src, 0), mpi.Allreduce(c, dst, src, mpi.Sum), mpi.Allgather(c, all, src), mpi.Scan(c, dst, src, mpi.Sum)))
					ok(c.Ibarrier().Wait())
					ok(mpi.Ibcast(c, src, 0).Wait())
					<-mpi.Iallreduce(c, dst, src, mpi.Sum).Done()
				}
				signal(c, c.Rank())
				other.Wait()
				return nil
			})
			require.Equal(t, jobtest.Result{}, result)
			trace := string(ok(os.ReadFile(path)))
			for _, name := range []string{"Barrier", "Bcast", "Allreduce", "Allgather", "Scan"} {
				require.GreaterOrEqual(t, strings.Count(trace, `"name":"wait: `+name+`"`), 6, name)
			}
			for _, name := range []string{"Ibarrier", "Ibcast", "Iallreduce"} {
				require.Equal(t, 6, strings.Count(trace, `"cat":"nonblocking","name":"`+name+`"`), name)
			}
		})
	}
}

// burnCPU returns once the process has used enough time for many samples. It touches no
// memory, since a sample that falls in the race detector's code has no Go stack.
//
//go:noinline
func burnCPU() (x int) {
	for start := proctest.CPUTime(); proctest.CPUTime()-start < 60*time.Millisecond; {
		for i := range 1 << 20 {
			x = 3*x + i
		}
	}
	return x
}

func TestEachRankWritesItsProfile(t *testing.T) {
	hang := func(*mpi.Comm) error { time.Sleep(time.Hour); return nil }
	for name, test := range map[string]struct {
		flags       string
		first, last func(c *mpi.Comm) error // what the two ranks do at last
		status      int
	}{
		"success":     {"", (*mpi.Comm).Barrier, (*mpi.Comm).Barrier, 0},
		"error":       {"", hang, func(*mpi.Comm) error { return errors.New("no luck") }, 1},
		"with -grace": {"-grace 1h ", hang, func(*mpi.Comm) error { panic("boom") }, 1},
		"signal":      {"", hang, func(c *mpi.Comm) error { ok(0, syscall.Kill(os.Getppid(), syscall.SIGTERM)); return hang(c) }, 143},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := scratch(t, "new/a=b%41é")
			result := diagnose(t, jobtest.Job{Ranks: 2}, test.flags+"-cpuprofile "+dir, func(c *mpi.Comm) error {
				if burnCPU(); c.Rank() == 0 {
					signal(c, 1)
					return test.first(c)
				}
				await(c, 0)
				return test.last(c)
			})
			require.Equal(t, test.status, result.Status, result.Stderr)
			require.NotContains(t, result.Stderr, "warning")
			for _, name := range []string{"rank-0.pprof", "rank-1.pprof"} {
				profile := ok(io.ReadAll(ok(gzip.NewReader(strings.NewReader(string(ok(os.ReadFile(filepath.Join(dir, name)))))))))
				require.Contains(t, string(profile), "tests.burnCPU", name)
			}
		})
	}
}

func TestAProfileThatCannotBeWritten(t *testing.T) {
	t.Run("by a rank that exits", func(t *testing.T) {
		t.Parallel()
		dir := scratch(t, "profiles")
		result := diagnose(t, jobtest.Job{Ranks: 1}, "-cpuprofile "+dir, func(*mpi.Comm) error { os.Exit(3); return nil })
		require.Equal(t, "mpirun: warning: rank 0 ended before writing a CPU profile\nmpirun: rank 0 exited with status 3\n", result.Stderr)
		require.Empty(t, ok(os.ReadDir(dir)))
	})
	t.Run("by a program that profiles itself", func(t *testing.T) {
		t.Parallel()
		result := jobtest.Job{Ranks: 1, Wrap: []string{"-cpuprofile", scratch(t, "profiles")}}.Exec(t, func() {
			ok(0, pprof.StartCPUProfile(io.Discard))
			mpi.Run((*mpi.Comm).Barrier)
			must.Error(pprof.StartCPUProfile(io.Discard), "its own has been stopped")
		})
		require.Zero(t, result.Status, result.Stderr)
		require.Regexp(t, `\Anempi: warning: rank 0 does not write .*: the program has started a CPU profile of its own\n\z`, result.Stderr)
	})
	t.Run("over a directory", func(t *testing.T) {
		t.Parallel()
		dir := scratch(t, "profiles")
		if !jobtest.IsRank() {
			require.NoError(t, os.MkdirAll(filepath.Join(dir, "rank-0.pprof"), 0o700))
		}
		result := diagnose(t, jobtest.Job{Ranks: 1}, "-cpuprofile "+dir, (*mpi.Comm).Barrier)
		require.Regexp(t, `\Ampirun: rank 0 could not start: -cpuprofile: open .*rank-0.pprof: is a directory\n\z`, result.Stderr)
	})
}

func TestStatsCountGifts(t *testing.T) {
	t.Parallel()
	result := diagnose(t, jobtest.Job{Ranks: 2}, "-stats", func(c *mpi.Comm) error {
		if c.Rank() == 0 {
			return mpi.Give(c, ok(mpi.Alloc[byte](c, 100_000)), 1, 0)
		}
		expect(c, make([]byte, 100_000), 0, 0)
		return nil
	})
	require.Regexp(t, `shared +0 +0\n +given +1 +100000\n +total +1 +100000\n.*\n +0 -> 1 +1 +100000\n`, result.Stderr)
}
