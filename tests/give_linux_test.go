package tests

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/shmseg"
	"github.com/nempi/nempi/tests/jobtest"
)

// sharedBytes returns how many bytes of pages the host's segment and arenas have.
func sharedBytes() (n int) {
	for _, path := range ok(filepath.Glob("/proc/self/fd/*")) {
		var stat unix.Stat_t
		if target, _ := os.Readlink(path); strings.Contains(filepath.Base(target), "nempi") && unix.Stat(path, &stat) == nil {
			n += int(stat.Blocks) * 512
		}
	}
	return n
}

func skipIfPagesStay(t *testing.T) {
	if shmseg.Flavour == "portable" {
		t.Skip("a portable build leaves an arena's pages to the system")
	}
}

func givePattern(c *mpi.Comm, size, seed, to int) {
	s := ok(mpi.Alloc[byte](c, size))
	copy(s, pattern(size, seed))
	must.NoError(mpi.Give(c, s, to, 0))
}

func take(c *mpi.Comm, from int) []byte {
	s, _, err := mpi.Take[byte](c, from, 0)
	return ok(s, err)
}

func TestGiftsBetweenProcesses(t *testing.T) {
	main := func(c *mpi.Comm) error {
		peer := (c.Rank() + 1) % c.Size()
		for _, size := range []int{0, 1, 16 * kib, 16*kib + 1, 5 * mib} {
			givePattern(c, size, 1, peer)
			givePattern(c, size, 2, peer)
			must.NoError(mpi.Bsend(c, pattern(size, 3), peer, 0))
			first := take(c, peer)
			expect(c, pattern(size, 2), peer, 0)
			third := take(c, peer)
			mustMatch(pattern(size, 1), first)
			mustMatch(pattern(size, 3), third)
			must.NoError(mpi.Give(c, first, peer, 0))
			must.NoError(mpi.Release(c, third))
			expect(c, pattern(size, 1), peer, 0)
		}
		return nil
	}
	eachTransport(t, main)
	t.Run("alone", func(t *testing.T) { jobtest.Job{Ranks: 1}.Run(t, main) })
	t.Run("checked", func(t *testing.T) { jobtest.Job{Ranks: 2, Wrap: []string{"-check"}}.Run(t, main) })
}

func TestGiftsCrossNamespaces(t *testing.T) {
	confined(t, "--pid", "--fork", "--kill-child").Run(t, func(c *mpi.Comm) error {
		givePattern(c, mib, c.Rank(), (c.Rank()+1)%3)
		mustMatch(pattern(mib, (c.Rank()+2)%3), take(c, mpi.AnySource))
		must.EqualValues(1, c.Stats().Given)
		return nil
	})
}

// Rank 2 first hears of rank 0's arena when rank 0 can do nothing.
func TestAGiftNeedsNothingOfItsAllocator(t *testing.T) {
	for _, how := range []string{"stopped", "in Finalize"} {
		t.Run(how, func(t *testing.T) {
			jobtest.Job{Ranks: 3}.Run(t, func(c *mpi.Comm) error {
				pid := ok(mpi.BcastValue(c, os.Getpid(), 0))
				switch c.Rank() {
				case 0:
					for seed := range 2 {
						givePattern(c, 5*mib, seed, 1)
					}
					if signal(c, 1); how == "stopped" {
						await(c, 1)
					}
				case 1:
					if await(c, 0); how == "stopped" {
						stop(pid)
						defer signal(c, 0)
						defer func() { must.NoError(unix.Kill(pid, unix.SIGCONT)) }()
					} else {
						_, err := c.Probe(0, signalTag)
						must.ErrorIs(err, mpi.ErrClosed)
					}
					for range 2 {
						must.NoError(mpi.Give(c, take(c, 0), 2, 0))
					}
					await(c, 2)
				case 2:
					s := take(c, 1)
					mustMatch(pattern(5*mib, 0), s)
					must.NoError(mpi.Release(c, s))
					expect(c, pattern(5*mib, 1), 1, 0)
					signal(c, 1)
				}
				return nil
			})
		})
	}
}

func TestGiveWaitsOnlyOnceMuchIsUnreceived(t *testing.T) {
	const size, allowed = 32 * mib, 8
	eachTransport(t, func(c *mpi.Comm) error {
		if c.Rank() == 1 {
			await(c, 0)
			for range allowed + 1 {
				must.NoError(mpi.Release(c, take(c, 0)))
			}
			return nil
		}
		for range allowed {
			must.NoError(mpi.Give(c, ok(mpi.Alloc[byte](c, size)), 1, 0))
		}
		s := ok(mpi.Alloc[byte](c, size))
		ctx, cancel := context.WithTimeout(context.Background(), 20*time.Millisecond)
		defer cancel()
		must.ErrorIs(mpi.Give(c.WithContext(ctx), s, 1, 0), context.DeadlineExceeded)
		signal(c, 1)
		return mpi.Give(c, s, 1, 0)
	})
}

func TestGiftsToARankInFinalizeDoNotWaitForEver(t *testing.T) {
	overEachTransport(t, "", jobtest.Job{Ranks: 2}, func(t *testing.T, job jobtest.Job) {
		result := job.Exec(t, func() {
			mpi.Run(func(c *mpi.Comm) error {
				for i := 0; i < 10 && c.Rank() == 0; i++ {
					if err := mpi.Give(c, ok(mpi.Alloc[byte](c, 32*mib)), 1, 0); err != nil {
						must.ErrorIs(err, mpi.ErrClosed)
						break
					}
				}
				return nil
			})
		})
		require.Zero(t, result.Status, result.Stderr)
	})
}

func TestManyGiftsHoldFlatMemory(t *testing.T) { manyGifts(t, 50_000) }

func manyGifts(t *testing.T, gifts int) {
	const between = 1000 // so many may be on their way
	jobtest.Job{Ranks: 2}.Run(t, func(c *mpi.Comm) error {
		for i := range gifts {
			if c.Rank() == 0 {
				ok(0, mpi.Give(c, ok(mpi.Alloc[byte](c, 1+i%kib)), 1, 0))
			} else {
				ok(0, mpi.Release(c, take(c, 0)))
			}
			if i%between == 0 {
				must.NoError(c.Barrier())
			}
		}
		must.Less(sharedBytes(), 8*mib)
		must.Less(jobtest.LiveHeap(), 8*mib)
		return nil
	})
}

func TestFinalizeLeavesOnlyHeldSlices(t *testing.T) {
	skipIfPagesStay(t)
	overEachTransport(t, "", jobtest.Job{Ranks: 2}, func(t *testing.T, job jobtest.Job) {
		result := job.Exec(t, func() {
			var world *mpi.Comm
			var held []byte
			mpi.Run(func(c *mpi.Comm) error {
				world = c
				for seed := range 2 {
					givePattern(c, 8*mib, seed, 1-c.Rank()) // the second is never received
				}
				held = take(c, 1-c.Rank())
				return mpi.Release(c, ok(mpi.Alloc[byte](c, 8*mib)))
			})
			mustMatch(pattern(8*mib, 0), held)
			must.NoError(mpi.Release(world, held))
			for sharedBytes() > 4*mib { // until the other rank has got this far
				runtime.Gosched()
			}
		})
		require.Zero(t, result.Status, result.Stderr)
		if slices.Contains(job.Env, "NEMPI_TRANSPORT=auto") { // between hosts the giver may take it back first
			require.Equal(t, 2, strings.Count(result.Stderr, "dropped 1 unmatched message"), result.Stderr)
		}
	})
}

func TestAKilledJobLeavesNoArena(t *testing.T) {
	result, _ := runWitnessed(t, jobtest.Job{Ranks: 2}, func(io.Writer) {
		mpi.Run(func(c *mpi.Comm) error {
			givePattern(c, 8*mib, 0, 1-c.Rank())
			take(c, 1-c.Rank())
			nameless := uint64(0)
			for line := range strings.Lines(string(ok(os.ReadFile("/proc/self/maps")))) {
				var start, end uint64
				if ok(fmt.Sscanf(line, "%x-%x", &start, &end)); strings.Contains(line, " rw-s ") {
					must.Contains(line, " (deleted)")
					nameless += end - start
				}
			}
			must.Greater(nameless, uint64(2*8*mib), "both arenas")
			if ok(0, c.Barrier()); c.Rank() == 0 {
				killWith(os.Getpid(), syscall.SIGKILL)
			}
			return c.Barrier()
		})
	})
	require.Equal(t, 137, result.Status, result.Stderr)
}

func TestAllocPastUlimitIsAnError(t *testing.T) {
	if jobtest.Race() {
		t.Skip("the race detector maps far more than any limit")
	}
	jobtest.Job{Ranks: 2}.Run(t, func(c *mpi.Comm) error {
		ok(0, unix.Setrlimit(unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: 64 * mib, Max: 64 * mib}))
		if c.Rank() == 0 {
			_, err := mpi.Alloc[byte](c, 100*mib)
			must.ErrorIs(err, mpi.ErrArg)
			ok(mpi.Alloc[byte](c, 40*mib))
			givePattern(c, mib, 1, 1) // there is no room to double
		} else {
			mustMatch(pattern(mib, 1), take(c, 0))
		}
		return nil
	})
}
