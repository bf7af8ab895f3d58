package main

import (
	"bufio"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpitest"
	"github.com/nempi/nempi/tests/jobtest"
)

// stored is step 100 of a plate of size 12, as version 1 wrote it. Later releases must read it.
const stored = "testdata/version1"

func ended(t *testing.T) context.Context {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	return ctx
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	require.NoError(t, err)
	return content
}

func TestResumesOnAnyRanks(t *testing.T) {
	for _, n := range []int{2, 45} { // the first has ranks with no cells
		o := options{size: n, steps: 450, checkpoint: filepath.Join(t.TempDir(), "plate")}
		for _, ranks := range []int{4, 1, 9, 3} {
			field, progress := runWith(ended(t), t, ranks, o)
			require.Nil(t, field)
			require.Contains(t, progress, "stopped after step")
		}
		got, progress := runWith(t.Context(), t, 6, o)
		require.Contains(t, progress, "going on from step 400")
		want, _ := run(t, 1, n, o.steps)
		require.Equal(t, digest(t, want), digest(t, got))
	}
}

func TestReadsAStoredCheckpoint(t *testing.T) {
	got, progress := runWith(t.Context(), t, 4, options{size: 12, steps: 110, checkpoint: stored})
	require.Contains(t, progress, "going on from step 100")
	want, _ := run(t, 1, 12, 110)
	require.Equal(t, digest(t, want), digest(t, got))
}

func TestResumesOnlyWhenAsked(t *testing.T) {
	t.Chdir(t.TempDir())
	_, progress := runWith(ended(t), t, 2, options{size: 12, steps: 200})
	require.Contains(t, progress, `-checkpoint "heat-12-100.checkpoint"`)
	require.FileExists(t, "heat-12-100.checkpoint")
	_, progress = run(t, 2, 12, 200)
	require.NotContains(t, progress, "going on")
}

func TestRefusesAnotherCheckpoint(t *testing.T) {
	good := read(t, stored)
	for _, c := range []struct {
		content     []byte
		size, steps int
		why         string
	}{
		{good, 13, 500, "is of -size 12, not 13"},
		{good, 12, 99, "is at step 100"},
		{nil, 12, 500, "is not a checkpoint of heat"},
		{slices.Concat([]byte("other"), good[5:]), 12, 500, "is not a checkpoint of heat"},
		{slices.Concat(good[:16], []byte{2}, good[17:]), 12, 500, "has version 2"},
		{good[:len(good)-1], 12, 500, "is damaged"},
	} {
		path := filepath.Join(t.TempDir(), "plate")
		require.NoError(t, os.WriteFile(path, c.content, 0o600))
		mpitest.Run(t, 3, func(world *mpi.Comm) error {
			_, err := simulate(ended(t), world, options{c.size, c.steps, path}, io.Discard)
			require.ErrorContains(t, err, path+`" `+c.why)
			return nil
		})
		require.Equal(t, string(c.content), string(read(t, path)))
	}
}

func TestAMissingFolderFailsAtOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "missing", "plate")
	mpitest.Run(t, 2, func(world *mpi.Comm) error {
		_, err := simulate(t.Context(), world, options{12, 1, path}, io.Discard)
		require.ErrorIs(t, err, os.ErrNotExist)
		return nil
	})
}

func TestSavesAtASignal(t *testing.T) {
	mpirun, heat := jobtest.Build(t, "../../cmd/mpirun"), jobtest.Build(t, "../heat")
	path := filepath.Join(t.TempDir(), "plate")
	require.NoError(t, os.WriteFile(path, read(t, stored), 0o600))
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGINT} {
		before := read(t, path)
		job := exec.CommandContext(t.Context(), mpirun, "-timeout", "1m", "-grace", "1m", "-n", "3", heat, "-size", "12", "-steps", "2000000000", "-checkpoint", path)
		job.Stderr = t.Output()
		stdout, err := job.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, job.Start())
		lines := bufio.NewScanner(stdout)
		lines.Scan()
		require.Contains(t, lines.Text(), "going on")
		require.NoError(t, job.Process.Signal(signal))
		lines.Scan()
		require.Contains(t, lines.Text(), "stopped after step")
		require.NoError(t, job.Wait())
		require.NotEqual(t, before, read(t, path))
	}
}
