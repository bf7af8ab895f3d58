package tests

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

func TestTCPCheckEndsADeadlock(t *testing.T) {
	t.Parallel()
	for name, main := range map[string]func(c *mpi.Comm) error{
		"connected":   func(c *mpi.Comm) error { return sendThenReceive(c, kib+1) },
		"unconnected": func(c *mpi.Comm) error { await(c, 1-c.Rank()); return nil },
		"in Finalize": func(c *mpi.Comm) error {
			if passAround(c, mib, 1); c.Rank() == 1 {
				await(c, mpi.AnySource) // a wait for rank 0 would end when that finalizes
			}
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result := diagnose(t, tcpJob(2), "-check", main)
			require.Contains(t, result.Stderr, "deadlock: rank 0 waits for rank 1, which waits for rank 0")
			require.Equal(t, 1, result.Status)
		})
	}
}

func TestTCPCheckPassesAProperProgram(t *testing.T) {
	t.Parallel()
	require.Equal(t, jobtest.Result{}, diagnose(t, tcpJob(2), "-check", properUse))
}

func TestTCPTraceHasAnArrowForEachMessage(t *testing.T) {
	t.Parallel()
	var path string
	if !jobtest.IsRank() {
		path = filepath.Join(t.TempDir(), "trace.json")
	}
	require.Zero(t, diagnose(t, tcpJob(3), "-trace "+path, func(c *mpi.Comm) error {
		passAround(c, 8, 200)
		passAround(c, mib, 5)
		return nil
	}).Status)
	var file struct{ TraceEvents []traceEvent }
	require.NoError(t, json.Unmarshal(ok(os.ReadFile(path)), &file))
	phases, named := map[int]string{}, 0
	for _, ev := range file.TraceEvents {
		if ev.Ph == "s" || ev.Ph == "f" {
			phases[ev.ID] += ev.Ph
		} else if ev.Ph == "X" && ev.Name == "Sendrecv" {
			named++
		}
	}
	require.Equal(t, 2*3*205, named)
	require.GreaterOrEqual(t, len(phases), 3*205) // Finalize has messages too
	for _, ends := range phases {
		require.Equal(t, "sf", ends)
	}
}

func TestTCPStatsCountOnlyTheProgramsMessages(t *testing.T) {
	t.Parallel()
	result := diagnose(t, tcpJob(2), "-stats", func(c *mpi.Comm) error {
		passAround(c, 10, 100)
		passAround(c, 100_000, 1)
		return nil
	})
	require.Zero(t, result.Status)
	require.Regexp(t, `eager +200 +2000\n +pipelined +2 +200000\n +direct +0 +0\n`, result.Stderr)
	require.Regexp(t, `0 -> 1 +101 +101000\n +1 -> 0 +101 +101000\n`, result.Stderr)
}
