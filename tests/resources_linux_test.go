package tests

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
	"github.com/nempi/nempi/tests/proctest"
)

// peakMemory returns the most bytes that this process has had resident.
func peakMemory() int {
	field := regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(ok(os.ReadFile("/proc/self/status")))
	return ok(strconv.Atoi(string(field[1]))) * kib
}

func TestSharedMemoryForEachRank(t *testing.T) {
	const ranks = 8
	jobtest.Job{Ranks: ranks}.Run(t, func(c *mpi.Comm) error {
		must.NoError(fanIn(2, 20, 8, 100*kib)(c))
		shared := 0
		for line := range strings.Lines(string(ok(os.ReadFile("/proc/self/maps")))) {
			var start, end uint64
			var access string
			if ok(fmt.Sscanf(line, "%x-%x %s", &start, &end, &access)); strings.HasSuffix(access, "s") {
				shared += int(end - start)
			}
		}
		must.Positive(shared)
		must.LessOrEqual(shared, ranks*2*mib)
		return nil
	})
}

// waitForASleeper has two ranks wait for a third: one in a call, and one on a channel.
func waitForASleeper(t *testing.T, nap time.Duration) {
	jobtest.Job{Ranks: 3}.Run(t, func(c *mpi.Comm) error {
		passAround(c, 8, 40)
		must.NoError(c.Barrier())
		began, used := time.Now(), proctest.CPUTime()
		switch c.Rank() {
		case 0:
			time.Sleep(nap)
			signal(c, 1)
			signal(c, 2)
		case 1:
			await(c, 0)
		case 2:
			<-mpi.Irecv[byte](c, nil, 0, signalTag).Done()
		}
		share := float64(proctest.CPUTime()-used) / float64(time.Since(began))
		fmt.Printf("rank %d used %.2f%% of a core\n", c.Rank(), 100*share)
		must.Less(share, 0.02)
		return nil
	})
}

func TestWaitingRanksAreIdle(t *testing.T) {
	t.Parallel()
	waitForASleeper(t, 2*time.Second)
}

func TestAGigabyteToASleepingRank(t *testing.T) {
	t.Parallel()
	if jobtest.Race() {
		t.Skip("the race detector's own memory would be counted")
	}
	jobtest.Job{Ranks: 2}.Run(t, func(c *mpi.Comm) error {
		buf := make([]int64, kib/8)
		if c.Rank() == 0 {
			for i := range int64(gib / kib) {
				buf[0] = i
				ok(0, mpi.Send(c, buf, 1, 0))
			}
			signal(c, 1)
		} else {
			// The posted receive keeps the sleeping rank taking what arrives.
			finished := mpi.Irecv[byte](c, nil, 0, signalTag)
			select {
			case <-finished.Done():
				must.Fail("the sender never waited")
			case <-time.After(time.Second):
			}
			for i := range int64(gib / kib) {
				if ok(mpi.Recv(c, buf, 0, 0)); buf[0] != i {
					return fmt.Errorf("message %d is numbered %d", i, buf[0])
				}
			}
			ok(finished.Wait())
		}
		fmt.Printf("rank %d peaked at %d MiB\n", c.Rank(), peakMemory()/mib)
		must.Less(peakMemory(), 200*mib)
		return nil
	})
}

// stop stops another rank of this job, and returns once it no longer runs.
func stop(pid int) {
	must.NoError(unix.Kill(pid, unix.SIGSTOP))
	for !strings.Contains(string(ok(os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)))), "T (stopped)") {
		runtime.Gosched()
	}
}

func TestAStoppedRankHoldsUpNoOther(t *testing.T) {
	const count, victim = 400, 2
	eachLMT(t, jobtest.Job{Ranks: 3}, func(c *mpi.Comm) error {
		noise := pattern(mib, 1)
		message := func(i int) []byte { return noise[i:][:[]int{8, 3000, 100, 300 * kib}[i%4]] }
		exchange := func(peer, from, to int) func() {
			var requests []mpi.Request
			var got [][]byte
			for i := from; i < to; i++ {
				got = append(got, make([]byte, len(message(i))))
				requests = append(requests, mpi.Irecv(c, got[i-from], peer, 0), mpi.Isend(c, message(i), peer, 0))
			}
			return func() {
				must.NoError(mpi.WaitAll(requests...))
				for i := range got {
					mustMatch(message(from+i), got[i])
				}
			}
		}
		pid := []int{os.Getpid()}
		must.NoError(mpi.Bcast(c, pid, victim))
		if c.Rank() == victim {
			finish := []func(){exchange(0, 0, count), exchange(1, 0, count)}
			finish[0]()
			finish[1]()
			return nil
		}
		exchange(victim, 0, count/8)()
		// Neither may need the victim once the other stops it.
		ok(mpi.Sendrecv[byte](c, nil, 1-c.Rank(), signalTag, nil, 1-c.Rank(), signalTag))
		middle := exchange(victim, count/8, count/2)
		if c.Rank() == 0 {
			stop(pid[0])
			signal(c, 1)
		} else {
			await(c, 0)
		}
		late := exchange(victim, count/2, count)
		exchange(1-c.Rank(), 0, count/2)()
		if c.Rank() == 0 {
			await(c, 1)
			must.NoError(unix.Kill(pid[0], unix.SIGCONT))
		} else {
			signal(c, 0)
		}
		middle()
		late()
		return nil
	})
}
