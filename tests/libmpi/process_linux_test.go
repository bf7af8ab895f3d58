//go:build libmpi

package libmpi

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/tests/jobtest"
)

func TestAProgramKeepsItsProcess(t *testing.T) {
	t.Parallel()
	for _, name := range []string{
		"fork_before_init", "sigwait_gets_its_signals", "handler_without_an_alternate_stack", "threads_keep_their_cpus",
		"finalize_delivers_what_was_let_go", "sigpipe_has_its_default_action",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			passes(t, jobtest.Job{}, on(2, compiled(t, "process"), name)...)
		})
	}
}

func TestAFatalErrorNamesItsCause(t *testing.T) {
	t.Parallel()
	for name, want := range map[string]struct{ stdout, stderr string }{
		"setenv_before_init":          {"", `NEMPI_TRANSPORT.*pigeons`},
		"output_before_a_fatal_error": {"last words", `MPI_Send.* 99`},
		"added_error_class":           {"", `the mesh is torn`},
		"rank_before_init":            {"", `MPI_Comm_rank.*MPI_Init`},
		"send_before_init":            {"", `MPI_Send.*MPI_Init`},
		"finalize_before_init":        {"", `MPI_Finalize.*MPI_Init`},
		"rank_after_finalize":         {"", `MPI_Comm_rank.*MPI_Finalize`},
		"barrier_after_finalize":      {"", `MPI_Barrier.*MPI_Finalize`},
		"init_after_finalize":         {"", `MPI_Init`},
		"window":                      {"", `MPI_Win_create_dynamic.*not support`},
		"graph":                       {"", `MPI_Graph_create.*not support`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			result := jobtest.Job{}.Mpirun(t, on(2, compiled(t, "process"), name)...)
			assert.NotZero(t, result.Status)
			assert.Equal(t, want.stdout, strings.TrimSpace(result.Stdout))
			assert.Regexp(t, want.stderr, result.Stderr)
			assert.NotRegexp(t, `panic|goroutine|SIGSEGV|timed out`, result.Stderr)
		})
	}
}

func TestAbortKeepsItsCodeAndTheOutput(t *testing.T) {
	t.Parallel()
	result := jobtest.Job{}.Mpirun(t, on(2, compiled(t, "process"), "output_before_abort")...)
	assert.Equal(t, 7, result.Status, result.Stderr)
	assert.Contains(t, result.Stdout, "last words")
}

func TestDiagnosticsCoverCRanks(t *testing.T) {
	t.Parallel()
	run := func(t *testing.T, test string, flags ...string) jobtest.Result {
		return jobtest.Job{}.Mpirun(t, append(flags, on(2, compiled(t, "diagnosed"), test)...)...)
	}
	t.Run("deadlock", func(t *testing.T) {
		t.Parallel()
		result := run(t, "wrong_tag", "-check")
		assert.Equal(t, 1, result.Status)
		assert.Regexp(t, `
  rank 0: in MPI_Recv\b.*from rank 1, tag 7
      rank 1 sent tag 8; you wait for tag 7
  rank 1: in MPI_Barrier\b.*rank 0
  deadlock: rank 0 waits for rank 1, which waits for rank 0`, result.Stderr)
		assert.NotContains(t, result.Stderr, ".go:", "a C rank's call is not in Go's source")
	})
	t.Run("changed buffer", func(t *testing.T) {
		t.Parallel()
		result := run(t, "changed_buffer", "-check")
		assert.Equal(t, 1, result.Status)
		assert.Regexp(t, `failed -check: .*tag 2`, result.Stderr)
	})
	t.Run("stats", func(t *testing.T) {
		t.Parallel()
		result := run(t, "traffic", "-stats")
		assert.Zero(t, result.Status)
		assert.Regexp(t, `0 -> 1 +5 +2000\n`, result.Stderr)
	})
	t.Run("trace", func(t *testing.T) {
		t.Parallel()
		path := filepath.Join(t.TempDir(), "trace.json")
		require.Zero(t, run(t, "traffic", "-trace", path).Status)
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		var trace struct {
			TraceEvents []struct{ Ph, Name string }
		}
		require.NoError(t, json.Unmarshal(text, &trace))
		count := map[string]int{}
		for _, event := range trace.TraceEvents {
			count[event.Ph+" "+strings.Replace(event.Name, "MPI_", "", 1)]++
		}
		assert.Equal(t, 5, count["X Send"], count)
		assert.Equal(t, 5, count["X Recv"], count)
		assert.Equal(t, 2, count["B wait: Allreduce"], count)
	})
}
