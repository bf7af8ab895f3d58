//go:build heavy

package tests

import (
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/nempi/nempi/mpi"
)

func TestTCPPeerThatIsStoppedWithAFullWindowIsNotDead(t *testing.T) {
	const pause = 35 * time.Second // longer than a dead peer may go unnoticed
	tcpJob(3).Run(t, func(c *mpi.Comm) error {
		message := pattern(128*mib, 0)
		switch c.Rank() {
		case 0:
			pid := value[int](c, 1, 1)
			sent := mpi.Isend(c, message, 1, 0)
			await(c, 1)
			ok(0, mpi.SendValue(c, pid, 2, 1))
			time.Sleep(pause)
			ok(0, syscall.Kill(pid, syscall.SIGCONT))
			ok(sent.Wait())
		case 1:
			ok(0, mpi.SendValue(c, os.Getpid(), 0, 1))
			ok(c.Probe(0, 0))
			got := make([]byte, len(message))
			received := mpi.Irecv(c, got, 0, 0)
			signal(c, 0)
			ok(0, syscall.Kill(os.Getpid(), syscall.SIGSTOP))
			ok(received.Wait())
			mustMatch(message, got)
			await(c, 2)
		case 2: // it first calls a rank that is stopped
			value[int](c, 0, 1)
			signal(c, 1)
		}
		return nil
	})
}

func TestTCPThrottledMessagesAreReceivedOneByOne(t *testing.T) { throttleASender(t, 1) }
