package mpitls_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/mpitest"
	"github.com/nempi/nempi/nemesis/tcp"
	"github.com/nempi/nempi/tests/jobtest"
)

var must = jobtest.Must

func TestMain(m *testing.M) { jobtest.Main(m) }

func encrypted(ranks int, wrap ...string) jobtest.Job {
	return jobtest.Job{Ranks: ranks, Wrap: wrap, Env: []string{"NEMPI_ENCRYPT=on", "NEMPI_TRANSPORT=tcp"}}
}

// exchange has every pair swap messages of each kind of length.
func exchange(c *mpi.Comm) error {
	for _, n := range []int{0, 8, 16 << 10, 100_000, 100_000, 1<<20 + 1} {
		for shift := 1; shift < c.Size(); shift++ {
			to, from, got := (c.Rank()+shift)%c.Size(), (c.Rank()-shift+c.Size())%c.Size(), make([]byte, n)
			if err := mpi.WaitAll(mpi.Irecv(c, got, from, 0), mpi.Isend(c, jobtest.Pattern(n, c.Rank()), to, 0)); err != nil {
				return err
			}
			jobtest.MustMatch(jobtest.Pattern(n, from), got)
		}
	}
	return nil
}

// A spy stands between a cipher and its socket.
type spy struct {
	io.ReadWriter
	written func([]byte)
}

func (s spy) Write(p []byte) (int, error) {
	s.written(p)
	return s.ReadWriter.Write(p)
}

// spyOn shows written all that this process's ciphers put on the wire, which it may change.
func spyOn(written func([]byte)) (restore func()) {
	newCipher := core.NewCipher
	core.NewCipher = func(secret string) (tcp.Cipher, error) {
		cipher, err := newCipher(secret)
		return func(wire io.ReadWriter, isCaller bool) io.ReadWriter { return cipher(spy{wire, written}, isCaller) }, err
	}
	return func() { core.NewCipher = newCipher }
}

func exchangeAndCheck(sealed *atomic.Int64, want bool) func(*mpi.Comm) error {
	return func(c *mpi.Comm) error {
		err := exchange(c)
		must.Equal(want, sealed.Load() > 1<<20, "%d bytes were encrypted", sealed.Load())
		return err
	}
}

func TestTheVariableDecidesInMpitest(t *testing.T) {
	t.Setenv("NEMPI_TRANSPORT", "tcp")
	for value, want := range map[string]bool{"on": true, "off": false, "": false} {
		var sealed atomic.Int64
		t.Setenv("NEMPI_ENCRYPT", value)
		restore := spyOn(func(p []byte) { sealed.Add(int64(len(p))) })
		mpitest.Run(t, 4, exchangeAndCheck(&sealed, want))
		restore()
	}
}

func TestMpitestRefusesTheVariableWithoutTheImport(t *testing.T) {
	defer spyOn(nil)()
	core.NewCipher = nil
	err := core.Local{Size: 2, Settings: job.Settings{Encrypt: true}}.Run(func(*core.Comm) error { return nil })
	require.ErrorContains(t, err, `import _ "github.com/nempi/nempi/mpi/mpitls"`)
}

func TestProcessesEncrypt(t *testing.T) {
	t.Parallel()
	require.Zero(t, encrypted(4).Exec(t, func() {
		var sealed atomic.Int64
		payload := jobtest.Pattern(16, 0)
		spyOn(func(p []byte) {
			sealed.Add(int64(len(p)))
			must.False(bytes.Contains(p, payload))
		})
		mpi.Run(exchangeAndCheck(&sealed, true))
	}))
}

func TestAJobOnOneHostRunsWithTheVariable(t *testing.T) {
	t.Parallel()
	jobtest.Job{Ranks: 2, Env: []string{"NEMPI_ENCRYPT=on"}}.Run(t, exchange)
}

func TestAChangedByteEndsTheJob(t *testing.T) {
	t.Parallel()
	const n = 4 << 20
	result := encrypted(2).Exec(t, func() {
		var sealed atomic.Int64
		spyOn(func(p []byte) {
			if after := sealed.Add(int64(len(p))); after > n/2 && after-int64(len(p)) <= n/2 {
				p[len(p)/2]++
			}
		})
		mpi.Run(func(c *mpi.Comm) error {
			if c.Rank() == 0 {
				return mpi.Send(c, make([]byte, n), 1, 0)
			}
			_, err := mpi.Recv(c, make([]byte, n), 0, 0)
			fmt.Println("received")
			return err
		})
	})
	require.Equal(t, 1, result.Status)
	require.Empty(t, result.Stdout)
	require.Regexp(t, `rank 1 lost its connection to rank 0 at .*: what came is not what was sent`, result.Stderr)
}

func TestSurvivorsTalkOnUnderGrace(t *testing.T) {
	t.Parallel()
	result := encrypted(3, "-grace", "1h").Exec(t, func() {
		mpi.RunContext(func(ctx context.Context, c *mpi.Comm) error {
			c = c.WithContext(context.Background())
			must.NoError(exchange(c))
			saved := jobtest.Pattern(1<<20, 9)
			if c.Rank() == 2 {
				for rank := range 2 {
					_, _ = mpi.Recv[byte](c, nil, rank, 1)
				}
				return syscall.Kill(os.Getpid(), syscall.SIGKILL)
			}
			_ = mpi.Send[byte](c, nil, 2, 1)
			_, err := mpi.Recv[byte](c, nil, 2, 1)
			must.ErrorIs(err, mpi.ErrAborted)
			if <-ctx.Done(); c.Rank() == 1 {
				return mpi.Send(c, saved, 0, 2)
			}
			got := make([]byte, len(saved))
			_, err = mpi.Recv(c, got, 1, 2)
			fmt.Println(bytes.Equal(saved, got), err)
			return nil
		})
	})
	require.Equal(t, "true <nil>\n", result.Stdout, result.Stderr)
	require.Regexp(t, `\Ampirun: rank 2 .*\n\z`, result.Stderr)
}

func TestRanksThatDisagreeAreRefused(t *testing.T) {
	t.Parallel()
	for plain, want := range []string{"on on rank 1 and off on rank 0", "off on rank 1 and on on rank 0"} {
		t.Run(fmt.Sprint(plain), func(t *testing.T) {
			job := encrypted(2, "sh", "-c", fmt.Sprintf(`[ "$PMI_RANK" != %d ] || unset NEMPI_ENCRYPT; exec "$@"`, plain), "sh")
			result := job.Exec(t, func() {
				mpi.Run(func(*mpi.Comm) error { fmt.Println("started"); return nil })
			})
			require.Empty(t, result.Stdout)
			require.NotZero(t, result.Status)
			require.Contains(t, result.Stderr, "NEMPI_ENCRYPT is "+want)
		})
	}
}

func TestAProgramWithoutTheImportIsToldOfIt(t *testing.T) {
	t.Parallel()
	program := jobtest.Build(t, "github.com/nempi/nempi/tests/testdata/barrier")
	for _, job := range []struct{ ranks, transport string }{{"2", "tcp"}, {"2", "auto"}, {"1", "auto"}} {
		result := jobtest.Job{Env: []string{"NEMPI_ENCRYPT=on", "NEMPI_TRANSPORT=" + job.transport}}.Mpirun(t, "-n", job.ranks, program)
		require.NotZero(t, result.Status, job)
		require.Contains(t, result.Stderr, `import _ "github.com/nempi/nempi/mpi/mpitls"`, job)
	}
}

// BenchmarkStream reports the ratio of an encrypted stream's speed to that of crypto/tls alone.
func BenchmarkStream(b *testing.B) {
	b.Setenv("NEMPI_ENCRYPT", "on")
	b.Setenv("NEMPI_TRANSPORT", "tcp")
	jobtest.Benchmark(b, 2, "./testdata/stream")
}
