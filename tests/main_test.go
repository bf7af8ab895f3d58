// Package tests runs whole jobs of real processes under mpirun.
package tests

import (
	"os"
	"runtime"
	"testing"

	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

const (
	kib, mib, gib = 1 << 10, 1 << 20, 1 << 30

	// untilDirect is enough messages of one size for direct copy to have had its trial.
	untilDirect = 8

	signalTag = jobtest.SignalTag
)

var (
	must      = jobtest.Must
	pattern   = jobtest.Pattern
	mustMatch = jobtest.MustMatch
	signal    = jobtest.Signal
	await     = jobtest.Await
)

func TestMain(m *testing.M) { jobtest.Main(m) }

// eachLMT runs a job under both values of NEMPI_LMT.
func eachLMT(t *testing.T, job jobtest.Job, main func(c *mpi.Comm) error) {
	for _, value := range []string{"auto", "pipeline"} {
		t.Run(value, func(t *testing.T) {
			job := job
			job.Env = append([]string{"NEMPI_LMT=" + value}, job.Env...)
			job.Run(t, main)
		})
	}
}

// ok returns the result of a call that must succeed.
func ok[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func value[T any](c *mpi.Comm, from, tag int) T {
	v, _, err := mpi.RecvValue[T](c, from, tag)
	return ok(v, err)
}

// expect receives a message of bytes, which must be want.
func expect(c *mpi.Comm, want []byte, from, tag int) {
	got := make([]byte, len(want))
	mustMatch(want, got[:ok(mpi.Recv(c, got, from, tag)).Count])
}

// passAround sends messages round a ring of all the ranks.
func passAround(c *mpi.Comm, size, rounds int) {
	from, to := (c.Rank()+c.Size()-1)%c.Size(), (c.Rank()+1)%c.Size()
	src, want, got := pattern(size+rounds, c.Rank()), pattern(size+rounds, from), make([]byte, size)
	for i := range rounds {
		ok(mpi.Sendrecv(c, got, from, 0, src[i:][:size], to, 0))
		mustMatch(want[i:][:size], got)
	}
}

// directExpected reports whether the two ranks of c should use direct copy: it is
// not turned off, and the kernel lets each read the other's memory.
func directExpected(c *mpi.Comm) bool {
	peer, mem := 1-c.Rank(), pattern(mib, 0)
	where := []uint64{uint64(os.Getpid()), lmt.Address(mem)}
	ok(mpi.Sendrecv(c, where, peer, signalTag, where, peer, signalTag))
	allowed := 0
	if k := lmt.Kernel(); k != nil && os.Getenv("NEMPI_LMT") != "pipeline" && k.Read(int(where[0]), make([]byte, 8), where[1]) == nil {
		allowed = 1
	}
	allowed = ok(mpi.AllreduceValue(c, allowed, mpi.Min))
	runtime.KeepAlive(mem)
	return allowed == 1
}
