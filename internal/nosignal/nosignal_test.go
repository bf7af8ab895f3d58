package nosignal

import (
	"bytes"
	"io"
	"os"
	"os/signal"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/cloexec"
	"github.com/nempi/nempi/internal/race"
)

func pair(t *testing.T) (ends [2]Socket) {
	fds, err := cloexec.SocketPair()
	require.NoError(t, err)
	for i, fd := range fds {
		require.NoError(t, unix.SetNonblock(fd, true))
		ends[i] = Socket{os.NewFile(uintptr(fd), "end")}
		t.Cleanup(func() { _ = ends[i].Close() })
	}
	return ends
}

func TestAWriteToAnEndThatHasGoneRaisesNoSignal(t *testing.T) {
	if race.Enabled {
		t.Skip("the race detector needs plain writes")
	}
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, unix.SIGPIPE, unix.SIGWINCH)
	defer signal.Stop(signals)
	ends := pair(t)
	require.NoError(t, ends[1].Close())
	_, err := ends[0].WriteString("goodbye")
	require.ErrorIs(t, err, unix.EPIPE)
	require.NoError(t, unix.Kill(os.Getpid(), unix.SIGWINCH)) // which would come after the SIGPIPE
	require.Equal(t, unix.SIGWINCH, <-signals)
}

func TestALongWriteWaitsForRoom(t *testing.T) {
	ends, sent := pair(t), bytes.Repeat([]byte("0123456"), 1<<20)
	go func() {
		n, err := ends[0].Write(sent)
		assert.NoError(t, err)
		assert.Equal(t, len(sent), n)
		assert.NoError(t, ends[0].Close())
	}()
	got, err := io.ReadAll(ends[1])
	require.NoError(t, err)
	require.True(t, bytes.Equal(sent, got))
}

func TestErrorsAreThoseOfAFile(t *testing.T) {
	end := pair(t)[0]
	require.NoError(t, end.SetDeadline(time.Unix(1, 0)))
	_, err := end.WriteString("late")
	require.ErrorIs(t, err, os.ErrDeadlineExceeded)
	require.NoError(t, end.Close())
	_, err = end.WriteString("closed")
	require.ErrorIs(t, err, os.ErrClosed)
}
