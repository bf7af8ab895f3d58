//go:build heavy

package tests

import (
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

// Each job's seed is its subtest's name.
func TestHeavyRankKilledInMidTransfer(t *testing.T) {
	const jobs = 200
	var mu sync.Mutex
	var delays []time.Duration
	t.Cleanup(func() {
		if slices.Sort(delays); len(delays) > 0 {
			t.Logf("from the kill to the job's end: median %v, at most %v", delays[len(delays)/2], delays[len(delays)-1])
		}
	})
	for seed := range jobs {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			ranks := 2 + random.IntN(3)
			victim, moment := random.IntN(ranks), time.Duration(random.Int64N(int64(20*time.Millisecond)))
			size := []int{8, 4 * kib, 100 * kib, mib, 4 * mib}[random.IntN(5)]
			job := jobtest.Job{Ranks: ranks, Env: []string{"NEMPI_LMT=" + []string{"auto", "pipeline"}[random.IntN(2)]}}

			result, said := runWitnessed(t, job, func(witness io.Writer) {
				mpi.Run(func(c *mpi.Comm) error {
					src, dst := pattern(size, c.Rank()), make([]byte, size)
					if ok(0, c.Barrier()); c.Rank() == victim {
						time.AfterFunc(moment, func() {
							fmt.Fprint(witness, time.Now().UnixNano())
							killWith(os.Getpid(), syscall.SIGKILL)
						})
					}
					for {
						if _, err := mpi.Sendrecv(c, dst, (c.Rank()+ranks-1)%ranks, 0, src, (c.Rank()+1)%ranks, 0); err != nil {
							return err
						}
					}
				})
			})
			require.Equal(t, jobtest.Result{Status: 137, Stderr: fmt.Sprintf("mpirun: rank %d was killed by SIGKILL\n", victim)}, result)
			mu.Lock()
			defer mu.Unlock()
			delays = append(delays, time.Since(time.Unix(0, ok(strconv.ParseInt(said, 10, 64)))))
		})
	}
}
