//go:build heavy

package mpio

import (
	"bytes"
	"math/rand/v2"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

// A job saves one checkpoint after another, each full of its own number, until a rank is killed.
func TestKillsDuringCheckpoints(t *testing.T) {
	const kills, ranks, rows, cols, seedVariable = 100, 4, 1024, 3000, "MPIO_TEST_SEED"
	job, dir := inFolder(t, ranks)
	path := dir + "/checkpoint"
	checkpoint := func(c *mpi.Comm, number byte) error {
		f, err := Create(c, path)
		if err != nil {
			return err
		}
		box, mem := columns(c, rows, cols)
		end, _ := f.WriteOrdered(0, mpi.Whole([]byte{number}))
		_ = f.WriteBox(end, box, mpi.Whole(bytes.Repeat([]byte{number}, len(mem))))
		return f.Close() // with the writes' errors
	}
	saveUntilKilled := func(c *mpi.Comm) error {
		r := rand.New(rand.NewPCG(uint64(ok(strconv.Atoi(os.Getenv(seedVariable)))), 0))
		start := time.Now()
		err := checkpoint(c, 1)
		if c.Rank() == r.IntN(2)*r.IntN(ranks) { // mostly the draft's owner
			time.AfterFunc(time.Duration(r.Float64()*float64(time.Since(start))), func() { _ = syscall.Kill(os.Getpid(), syscall.SIGKILL) })
		}
		for n := 0; err == nil; n++ {
			err = checkpoint(c, byte(2+n%200))
		}
		return err
	}
	littered := 0
	for seed := range kills {
		killed := job
		killed.Env = append([]string{seedVariable + "=" + strconv.Itoa(seed)}, job.Env...)
		result := killed.Exec(t, func() { mpi.Run(saveUntilKilled) })
		require.Equal(t, 128+int(syscall.SIGKILL), result.Status, "seed %d: %s", seed, result.Stderr)
		got := ok(os.ReadFile(path))
		require.NotZero(t, got[0], "seed %d", seed)
		jobtest.MustMatch(bytes.Repeat(got[:1], ranks+rows*cols), got)
		require.Subset(t, []string{"checkpoint", draftName("checkpoint")}, names(dir), "seed %d", seed)
		littered += len(names(dir)) - 1
	}
	require.Greater(t, littered, kills/10, "too few kills came in mid-checkpoint")
	runOn(t, 3, 1, func(c *mpi.Comm) { must.NoError(save(c, path)) })
	mustHoldOnly(path, "012")
}
