//go:build libmpi

package libmpi

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/tests/jobtest"
)

var and = []string{":"}

func TestGoMeetsOtherLanguages(t *testing.T) {
	t.Parallel()
	goRank := on(1, jobtest.Build(t, "./testdata/mixed"))
	t.Run("Go, C and Python", func(t *testing.T) {
		t.Parallel()
		everyWay(t, func(t *testing.T) []string {
			script := pythonOn(t, 1, "-m", "mpi4py", "testdata/mixed.py") // with -m mpi4py, an exception ends the job
			return slices.Concat(goRank, and, on(1, compiled(t, "mixed")), and, script)
		})
	})
	t.Run("C, Go and C", func(t *testing.T) {
		t.Parallel()
		c := compiled(t, "mixed")
		passes(t, jobtest.Job{}, slices.Concat(on(1, c), and, goRank, and, on(2, c))...)
	})
}

func TestAGoProgramHandsACommunicatorToC(t *testing.T) {
	t.Parallel()
	installed(t, "gcc", "/usr/bin/gcc")
	program := build(t, "linked", "env", "CGO_CFLAGS=-O2 -g -I"+include(t),
		"go", "-C", source(t, "testdata/linked"), "build", "-buildvcs=false", "-race="+strconv.FormatBool(jobtest.Race()), "-tags", "libmpi", "-o", built)
	result := jobtest.Job{}.Mpirun(t, on(4, program)...)
	require.Zero(t, result.Status, result.Stderr)
	assert.Equal(t, []string{
		"rank 0: sum 2, and 2 from rank 2\n",
		"rank 1: sum 4, and 4 from rank 3\n",
		"rank 2: sum 2, and 2 from rank 0\n",
		"rank 3: sum 4, and 4 from rank 1\n",
	}, slices.Sorted(strings.Lines(result.Stdout)))
}

func TestTheMixedExample(t *testing.T) {
	t.Parallel()
	workers := pythonOn(t, 3, "../../examples/mixed/worker.py")
	master := jobtest.Build(t, "../../examples/mixed")
	for limit, want := range map[string]string{
		"100000": "77031 takes 350 steps, the most of any start below 100000\n",
		"28":     "27 takes 111 steps, the most of any start below 28\n", // which leaves two workers idle
	} {
		result := jobtest.Job{}.Mpirun(t, slices.Concat(on(1, master, "-below", limit), and, workers)...)
		require.Zero(t, result.Status, result.Stderr)
		assert.Equal(t, want, result.Stdout)
	}

	alone := jobtest.Job{}.Mpirun(t, on(1, master)...)
	assert.NotZero(t, alone.Status)
	assert.Contains(t, alone.Stderr, "no workers")
}
