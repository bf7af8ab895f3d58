package tests

import (
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

func tcpJob(ranks int, env ...string) jobtest.Job {
	return jobtest.Job{Ranks: ranks, Env: append(env, "NEMPI_TRANSPORT=tcp")}
}

// tcpSockets returns where this process listens, and how many connections it has.
func tcpSockets() (listening []*net.TCPAddr, connections int) {
	for _, entry := range ok(os.ReadDir("/proc/self/fd")) {
		fd, address := ok(strconv.Atoi(entry.Name())), &net.TCPAddr{}
		switch name, _ := syscall.Getsockname(fd); name := name.(type) {
		case *syscall.SockaddrInet4:
			address.IP, address.Port = name.Addr[:], name.Port
		case *syscall.SockaddrInet6:
			address.IP, address.Port = name.Addr[:], name.Port
		default:
			continue
		}
		if accepts, _ := syscall.GetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_ACCEPTCONN); accepts != 0 {
			listening = append(listening, address)
		} else {
			connections++
		}
	}
	return listening, connections
}

func TestTCPIsNotUsedOnOneHost(t *testing.T) {
	jobtest.Job{Ranks: 3}.Run(t, func(c *mpi.Comm) error {
		passAround(c, 8, 1)
		listening, connections := tcpSockets()
		must.Empty(listening)
		must.Zero(connections)
		return nil
	})
}

func TestTCPConnectsOnlyThoseWhoTalk(t *testing.T) {
	tcpJob(8).Run(t, func(c *mpi.Comm) error {
		passAround(c, 8, 3)
		passAround(c, 3*mib, 3)
		listening, connections := tcpSockets()
		must.Len(listening, 1)
		must.True(listening[0].IP.IsLoopback())
		must.LessOrEqual(connections, 4) // two neighbours, and a loser of each race that may still be closing
		for range c.Size() {             // Finalize makes more, so nobody may begin it yet
			passAround(c, 8, 1)
		}
		return nil
	})
}

func TestTCPJobOutlivesStrangers(t *testing.T) {
	tcpJob(2).Run(t, func(c *mpi.Comm) error {
		listening, _ := tcpSockets()
		silent, junk := ok(net.DialTCP("tcp", nil, listening[0])), ok(net.DialTCP("tcp", nil, listening[0]))
		ok(junk.Write(pattern(kib, 1)))
		reply, _ := io.ReadAll(junk) // it ends with a hang-up or a reset
		must.Empty(reply)
		passAround(c, mib, 2)
		return silent.Close()
	})
}

func TestTCPSenderThatNeverReceivesIsThrottled(t *testing.T) { throttleASender(t, 256) }

// throttleASender posts so many receives at once. Each throttled message needs a round trip, which those share.
func throttleASender(t *testing.T, window int) {
	const messages = 80 * kib
	tcpJob(2).Run(t, func(c *mpi.Comm) error {
		message := pattern(kib, 0)
		if c.Rank() == 0 {
			sends := make([]mpi.Request, messages)
			for i := range sends {
				sends[i] = mpi.Isend(c, message, 1, 0)
			}
			signal(c, 1)
			await(c, 1)
			must.Less(c.Stats().Eager, int64(64*kib))
			return mpi.WaitAll(sends...)
		}
		await(c, 0)
		signal(c, 0)
		got, receives := make([]byte, window*kib), make([]mpi.Request, window)
		for range messages / window {
			clear(got)
			for i := range receives {
				receives[i] = mpi.Irecv(c, got[i*kib:][:kib], 0, 0)
			}
			ok(0, mpi.WaitAll(receives...))
			for one := range slices.Chunk(got, kib) {
				mustMatch(message, one)
			}
		}
		return nil
	})
}

func TestTCPLeavesTheFirstCauseToBeNamed(t *testing.T) {
	result := tcpJob(3).Exec(t, func() {
		mpi.Run(func(c *mpi.Comm) error {
			if passAround(c, mib, 2); c.Rank() == 1 {
				os.Exit(7)
			}
			await(c, 1)
			return nil
		})
	})
	require.Equal(t, 7, result.Status)
	require.Contains(t, result.Stderr, "rank 1 exited with status 7")
	require.NotContains(t, result.Stderr, "lost")
}

func TestTCPWritesAHeldBatchWhileTheSenderIsAway(t *testing.T) {
	const messages = 20
	tcpJob(2).Run(t, func(c *mpi.Comm) error {
		if passAround(c, 8, 1); c.Rank() == 1 {
			listening := value[int](c, 0, 1)
			for range messages {
				expect(c, []byte{1}, 0, 0)
			}
			return ok(net.Dial("tcp", "127.0.0.1:"+strconv.Itoa(listening))).Close()
		}
		away := ok(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
		ok(0, mpi.SendValue(c, ok(net.ResolveTCPAddr("tcp", away.Addr().String())).Port, 1, 1))
		var requests []mpi.Request
		for range messages {
			requests = append(requests, mpi.Isend(c, []byte{1}, 1, 0))
		}
		ok(away.Accept())
		return mpi.WaitAll(requests...)
	})
}

func TestTCPStartErrors(t *testing.T) {
	idle := func() { mpi.Run(func(*mpi.Comm) error { return nil }) }
	t.Run("interface", func(t *testing.T) {
		result := tcpJob(2, "NEMPI_IFACE=nosuch0").Exec(t, idle)
		require.NotZero(t, result.Status)
		require.Regexp(t, `NEMPI_IFACE is "nosuch0".*lo \(127\.0\.0\.1/8\)`, result.Stderr)
	})
	t.Run("disagreement", func(t *testing.T) {
		job := tcpJob(2)
		job.Wrap = []string{"sh", "-c", `[ "$PMI_RANK" = 0 ] || unset NEMPI_TRANSPORT; exec "$@"`, "sh"}
		result := job.Exec(t, idle)
		require.NotZero(t, result.Status)
		require.Contains(t, result.Stderr, "NEMPI_TRANSPORT is auto on rank 1 and tcp on rank 0")
	})
}
