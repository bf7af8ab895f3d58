package mpi_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/tests/jobtest"
)

const (
	// warmUp is more messages than a pair sends before it moves to a ring.
	warmUp = 40

	// large is a length in bytes that goes by rendezvous, and laps the copy buffer.
	large = 300<<10 + 8

	signalTag = jobtest.SignalTag
)

var (
	must      = jobtest.Must
	pattern   = jobtest.Pattern
	mustMatch = jobtest.MustMatch
	signal    = jobtest.Signal
	await     = jobtest.Await

	// sizes has a length in bytes for each way that a message can go.
	sizes = []int{0, 8, 1000, 16 << 10, 16<<10 + 8, large}

	noStatus = mpi.Status{Source: mpi.AnySource, Tag: mpi.AnyTag}
)

func TestMain(m *testing.M) {
	jobtest.Main(m)
	if err := goleak.Find(); err != nil {
		panic(err)
	}
}

// run calls main on n ranks, in a new world, in one whose pairs have all moved
// to rings, in one that has only TCP, and in one of two hosts. No rank may fail, or leave a message unmatched.
func run(t *testing.T, n int, main func(c *mpi.Comm) error) {
	t.Helper()
	runWith(t, n, main, func(t *testing.T, warnings string, err error) {
		require.NoError(t, err)
		require.Empty(t, warnings)
	})
}

// runWith is run for a world that is meant to end otherwise.
func runWith(t *testing.T, n int, main func(c *mpi.Comm) error, judge func(t *testing.T, warnings string, err error)) {
	t.Helper()
	mixed := make([]int, n)
	for rank := range mixed {
		mixed[rank] = 2 * rank / n
	}
	for _, world := range []struct {
		name   string
		rounds int
		hosts  []int
	}{{"cold", 0, nil}, {"warm", warmUp, nil}, {"tcp", 0, nil}, {"mixed", 0, mixed}} {
		if world.name == "tcp" && n < 2 || world.name == "mixed" && n < 3 {
			continue // it would be the same as another
		}
		t.Run(world.name, func(t *testing.T) {
			defer colltest.Watchdog(t).Stop()
			var warnings lockedBuffer
			local := core.Local{Size: n, Hosts: world.hosts, Warnings: &warnings}
			local.Settings.TCPOnly = world.name == "tcp"
			err := local.Run(func(c *core.Comm) error {
				warm((*mpi.Comm)(c), world.rounds)
				return main((*mpi.Comm)(c))
			})
			judge(t, warnings.text.String(), err)
		})
	}
}

func warm(c *mpi.Comm, rounds int) {
	for range rounds {
		for by := 1; by < c.Size(); by++ {
			_, err := mpi.Sendrecv[byte](c, nil, (c.Rank()+c.Size()-by)%c.Size(), signalTag, nil, (c.Rank()+by)%c.Size(), signalTag)
			must.NoError(err)
		}
	}
	if rounds > 0 {
		must.NoError(c.Barrier())
	}
}

type lockedBuffer struct {
	sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

// pair returns a main that gives ranks 0 and 1 a function each.
func pair(zero, one func(c *mpi.Comm)) func(*mpi.Comm) error {
	return func(c *mpi.Comm) error {
		[]func(*mpi.Comm){zero, one}[c.Rank()](c)
		return nil
	}
}

// eachSize runs a subtest for each of sizes.
func eachSize(t *testing.T, f func(t *testing.T, size int)) {
	for _, size := range sizes {
		t.Run(strconv.Itoa(size), func(t *testing.T) { f(t, size) })
	}
}

// ok returns the result of a call that must succeed.
func ok[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// errOf and errOf2 return only a call's error.
func errOf[T any](_ T, err error) error          { return err }
func errOf2[T, U any](_ T, _ U, err error) error { return err }

func value[T any](c *mpi.Comm, from, tag int) T {
	v, _, err := mpi.RecvValue[T](c, from, tag)
	return ok(v, err)
}

// expect receives a message of bytes, which must be want.
func expect(c *mpi.Comm, want []byte, from, tag int) {
	got := make([]byte, len(want))
	must.Equal(bytesStatus(from, tag, len(want)), ok(mpi.Recv(c, got, from, tag)))
	mustMatch(want, got)
}

func bytesStatus(from, tag, n int) mpi.Status {
	return mpi.Status{Source: from, Tag: tag, Count: n, Bytes: n}
}

func mustBePending(r mpi.Request) {
	done, _, err := r.Test()
	must.NoError(err)
	must.False(done)
}

// together calls f in n goroutines of one rank, and returns their panics.
func together(n int, f func(i int)) error {
	var group sync.WaitGroup
	failures := make([]error, n)
	for i := range n {
		group.Go(func() {
			defer func() {
				if v := recover(); v != nil {
					failures[i] = fmt.Errorf("goroutine %d: %v", i, v)
					fmt.Fprintln(os.Stderr, failures[i]) // the others may now wait for ever
				}
			}()
			f(i)
		})
	}
	group.Wait()
	return errors.Join(failures...)
}
