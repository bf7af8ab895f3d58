package soak

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// pauseAtRandom stops and continues a job's ranks until stop is called. Each
// rank writes its pid to the returned pipe, with reportPid.
func pauseAtRandom(t *testing.T, seed uint64, ranks int) (path string, stop func()) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "pids")
	require.NoError(t, syscall.Mkfifo(path, 0o600))
	pipe, err := os.OpenFile(path, os.O_RDWR, 0)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	wg.Go(func() {
		for i := range uint64(ranks) {
			var pid int
			if _, err := fmt.Fscanln(pipe, &pid); err != nil || pid == 0 {
				return
			}
			// On Linux this holds the process itself, so a reused pid gets no signal.
			if p, err := os.FindProcess(pid); err == nil {
				wg.Go(func() { pause(ctx, p, rand.New(rand.NewPCG(seed, i)), ranks) })
			}
		}
	})
	return path, func() {
		cancel()
		fmt.Fprintln(pipe, 0) // in case some rank never reported
		wg.Wait()
		require.NoError(t, pipe.Close())
	}
}

// pause keeps some rank stopped for about a fifth of the time, whatever their
// number. Most stops are short; a few outlast all of a waiting rank's spinning.
func pause(ctx context.Context, p *os.Process, rng *rand.Rand, ranks int) {
	defer p.Release() //nolint:errcheck // it only closes a descriptor
	sleep := func(limit time.Duration) bool {
		select {
		case <-time.After(time.Duration(rng.Int64N(int64(limit)))):
			return true
		case <-ctx.Done():
			return false
		}
	}
	for sleep(time.Duration(ranks)*100*time.Millisecond) && p.Signal(syscall.SIGSTOP) == nil {
		sleep(pick[time.Duration](rng, 1, 1, 2, 2, 5, 10, 20, 120) * time.Millisecond)
		if p.Signal(syscall.SIGCONT) != nil {
			return
		}
	}
}

func reportPid(path string) {
	check(os.WriteFile(path, fmt.Appendln(nil, os.Getpid()), 0))
}
