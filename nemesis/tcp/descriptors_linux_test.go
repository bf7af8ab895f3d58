package tcp

import (
	"net/netip"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/fdlimit"
	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/tests/proctest"
)

func requireNamesLimit(t *testing.T, err error, doing string) {
	t.Helper()
	require.ErrorContains(t, err, doing)
	require.ErrorContains(t, err, "too many open files; the limit (ulimit -n) is 3:")
	require.NotContains(t, err.Error(), "firewall")
	require.False(t, Died(err))
}

func TestAShortageOfDescriptorsNamesTheLimit(t *testing.T) {
	t.Run("listening", func(t *testing.T) {
		t.Cleanup(proctest.DenyDescriptors())
		for _, settings := range []job.Settings{{}, {Interface: "127.0.0.0/8"}, {Ports: job.PortRange{First: 20000, Last: 29999}}} {
			_, err := Listen(&job.Place{Settings: settings})
			requireNamesLimit(t, err, "list")
		}
	})
	t.Run("dialing", func(t *testing.T) {
		j := newJob(t, 2, job.Settings{})
		j.cards[1] = strings.Repeat(j.cards[1]+",", 2) + j.cards[1]
		j.links[0].config.PeerLost = func(_ int, err error) { t.Error("the peer was blamed:", err) }
		t.Cleanup(proctest.DenyDescriptors())
		j.links[0].Connect(1)
		requireNamesLimit(t, <-j.losses, "cannot reach rank 1")
	})
	t.Run("accepting", func(t *testing.T) {
		j := newJob(t, 2, job.Settings{})
		fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
		require.NoError(t, err)
		defer unix.Close(fd) //nolint:errcheck // nothing was written
		t.Cleanup(proctest.DenyDescriptors())
		require.NoError(t, unix.Connect(fd, toSockaddr(netip.MustParseAddrPort(j.cards[1]))))
		requireNamesLimit(t, <-j.losses, "cannot accept connections")
	})
	t.Run("watching", func(t *testing.T) {
		j := newJob(t, 2, job.Settings{})
		j.links[0].Connect(1)
		for len(j.links[0].open)+len(j.links[1].open) < 2 {
			j.links[0].Poll(&inbox{})
			j.links[1].Poll(&inbox{})
		}
		t.Cleanup(proctest.DenyDescriptors())
		j.links[0].watch()
		requireNamesLimit(t, <-j.losses, "cannot watch its sockets")
	})
}

func TestARankAtItsLimitIsLeftAloneWhileNobodyCalls(t *testing.T) {
	l, err := Listen(&job.Place{})
	require.NoError(t, err)
	defer l.Close()
	t.Cleanup(proctest.DenyDescriptors())
	require.NoError(t, l.files[0].SetDeadline(time.Now().Add(acceptPause)))
	_, _, err = accept(l.files[0])
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.False(t, fdlimit.Reached(err))
}
