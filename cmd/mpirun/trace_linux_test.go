package main

import (
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

func TestATraceToAPipeNeverHangs(t *testing.T) {
	t.Parallel()
	// begin returns a job whose trace goes to a new pipe, and that pipe's reader if it is to have one.
	begin := func(t *testing.T, hasReader bool, args ...string) (j *testJob, reader *os.File, cannot string) {
		t.Parallel()
		path := filepath.Join(t.TempDir(), "trace")
		require.NoError(t, syscall.Mkfifo(path, 0o600))
		if hasReader {
			var err error
			reader, err = os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
			require.NoError(t, err)
			t.Cleanup(func() { _ = reader.Close() })
			_, err = unix.FcntlInt(reader.Fd(), unix.F_SETPIPE_SZ, 64<<10)
			require.NoError(t, err)
		}
		return start(t, append([]string{"-n", "1", "-trace", path}, args...)...), reader, `mpirun: cannot write the trace "` + path + `": `
	}
	const unread = "it is a pipe that nobody reads\n"
	// The pipe holds 64 KiB, and mpirun as much again. An event takes about 100 bytes.
	const overThePipe, overBoth = "trace=1000", "trace=20000"

	t.Run("with no reader", func(t *testing.T) {
		j, _, cannot := begin(t, false, "echo", "started")
		j.ends(2, cannot+unread)
	})
	t.Run("with one that reads", func(t *testing.T) {
		j, reader, _ := begin(t, true, "rank", "init", "say=ready", overBoth, "finalize")
		j.expect("ready")
		trace, err := io.ReadAll(reader)
		require.NoError(t, err)
		var file struct{ TraceEvents []struct{} }
		require.NoError(t, json.Unmarshal(trace, &file))
		require.Greater(t, len(file.TraceEvents), 20000)
		j.ends(0, "")
	})
	t.Run("with one that goes", func(t *testing.T) {
		j, reader, cannot := begin(t, true, "rank", "init", "say=ready", overBoth, "finalize")
		j.expect("ready")
		require.NoError(t, reader.Close())
		j.ends(1, cannot+"broken pipe\n")
	})
	t.Run("with one that stalls while the ranks run", func(t *testing.T) {
		j, _, cannot := begin(t, true, "rank", "init", overThePipe, overThePipe, "say=ready", "wait")
		j.expect("ready")
		j.signal(syscall.SIGINT)
		j.ends(130, "mpirun: ended by SIGINT\n"+cannot+unread)
	})
	t.Run("with one that stalls at the end", func(t *testing.T) {
		j, _, cannot := begin(t, true, "rank", "init", overThePipe, "finalize", "say=ready")
		j.expect("ready")
		j.signal(syscall.SIGINT)
		_, err := io.ReadAll(j.witness)
		require.NoError(t, err, "a process is left")
		require.Error(t, j.cmd.Wait()) // its status depends on whether it saw the signal or the rank's exit first
		require.Contains(t, j.stderr.String(), cannot+unread)
	})
}
