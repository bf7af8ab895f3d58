package shmseg

import (
	"context"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/cloexec"
	"github.com/nempi/nempi/internal/job/placetest"
)

func TestFetchFromAStoppedRankEndsWithItsContext(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	offer, err := create(t, 2).Offer()
	require.NoError(t, err)
	defer offer.Close()
	ctx, cancel := context.WithCancel(context.Background())
	fetched := make(chan error)
	go func() {
		_, err := FetchRegion(ctx, offer.Ticket(), 1)
		fetched <- err
	}()
	var conn int
	require.NoError(t, uninterrupted(func() (err error) {
		conn, _, err = cloexec.Accept(offer.listener)
		return err
	}))
	cancel()
	require.ErrorIs(t, <-fetched, context.Canceled)
	require.NoError(t, unix.Close(conn))
}

func TestAStoppedCallerDoesNotHoldUpAWithdrawal(t *testing.T) {
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	place := placetest.Place(0, 2)
	place.InProcess = false
	region, err := NewRegion(place, 1)
	require.NoError(t, err)
	ticket, withdraw, err := region.Offer()
	require.NoError(t, err)
	name, secret, _ := strings.Cut(ticket, ".")
	conn, err := unixSocket()
	require.NoError(t, err)
	require.NoError(t, uninterrupted(func() error { return unix.Connect(conn, &unix.SockaddrUnix{Name: socketPath(name)}) }))
	require.NoError(t, unix.Sendmsg(conn, []byte(secret[1:]), nil, nil, 0))
	for stack := make([]byte, 1<<16); !strings.Contains(string(stack[:runtime.Stack(stack, true)]), "io.ReadFull"); {
		runtime.Gosched()
	}
	began := time.Now()
	withdraw()
	require.Less(t, time.Since(began), secretWait/2)
	require.NoError(t, unix.Close(conn))
	require.NoError(t, region.Release())
}

func TestCommitEndsWithItsContext(t *testing.T) {
	place := placetest.Place(0, 1)
	place.InProcess = false
	region, err := NewRegion(place, 1<<30)
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	require.ErrorIs(t, region.Commit(ctx, 0, 1<<30), context.Canceled)
	require.NoError(t, region.Release())
}
