//go:build !portable

package pmi

import (
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAwaitRead(t *testing.T) {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	defer func() { _, _ = r.Close(), w.Close() }()
	_, err = w.WriteString("the reason")
	require.NoError(t, err)

	soon := time.Now().Add(20 * time.Millisecond)
	awaitRead(w, soon)
	require.False(t, time.Now().Before(soon), "nobody has read the pipe")

	read := make(chan error, 1)
	go func() {
		_, err := io.ReadFull(r, make([]byte, len("the reason")))
		read <- err
	}()
	late := time.Now().Add(time.Minute)
	awaitRead(w, late)
	require.NoError(t, <-read)
	require.True(t, time.Now().Before(late), "the pipe is empty")
}
