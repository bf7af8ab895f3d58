//go:build heavy

package main

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Open MPI yields, so it also finishes on a busy machine.
func TestTwins(t *testing.T) {
	wrapper, err := exec.LookPath("mpicc.openmpi")
	if err != nil {
		t.Skip("needs Debian's Open MPI")
	}
	t.Setenv("OMPI_MCA_mpi_yield_when_idle", "1")
	var report strings.Builder
	b := &bench{
		options: options{rounds: 1, batch: time.Nanosecond, timeout: time.Minute, heatRanks: 4, heatSteps: 200},
		report:  &report, log: t.Output(), dir: t.TempDir(),
	}
	require.NoError(t, b.addPeer(t.Context(), "", wrapper, strings.Replace(wrapper, "mpicc", "mpiexec", 1)))
	require.NoError(t, b.build(t.Context()))

	t.Run("time every kind", func(t *testing.T) {
		rows, err := pickRows(nil, "")
		require.NoError(t, err)
		j := job{program: "loops", ranks: 2, alloc: true}
		for _, r := range rows {
			if p := (point{r.kind, 128, 8}); r.kind != "start" && !slices.Contains(j.points, p) {
				j.points = append(j.points, p)
			}
		}
		for _, l := range b.mpis {
			// Without the line, whose ranks spin.
			args, env := l.command(j, 1)
			output, err := execute(t.Context(), b.timeout, env, l.launcher, append(args, j.arguments(b.batch, "-")...))
			require.NoError(t, err, l.name)
			r, err := parseResult(output, len(j.points))
			require.NoError(t, err, l.name)
			for i, batches := range r.batches {
				require.Len(t, batches, 9, "%s: %v", l.name, j.points[i])
			}
		}
	})
	// Four ranks trade columns as well as rows, and 200 steps carry heat across both.
	t.Run("agree on the heat", func(t *testing.T) {
		require.NoError(t, b.heat(t.Context()))
		require.Regexp(t, `\| total \|.* [\d.]+ \|\n`, report.String())
		require.Contains(t, report.String(), "the same grid and field: 2x2 ")
	})
}
