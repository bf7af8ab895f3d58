package jobtest

import (
	"os"
	"strings"
	"time"

	"github.com/nempi/nempi/mpi"
)

// SignalTag is for messages that only order the steps of a test.
const SignalTag = 1 << 20

// Signal ends another rank's Await.
func Signal(c *mpi.Comm, to int) { Must.NoError(mpi.Send[byte](c, nil, to, SignalTag)) }

// Await waits for another rank's Signal.
func Await(c *mpi.Comm, from int) {
	if _, err := mpi.Recv[byte](c, nil, from, SignalTag); err != nil {
		panic(err)
	}
}

// cueVariable names the file that appears once mpirun has printed the job's Cue.
const cueVariable = "JOBTEST_CUE"

// AwaitCue returns, in a rank, once mpirun has printed its job's Cue. It makes no MPI call.
func AwaitCue() {
	for {
		if _, err := os.Stat(os.Getenv(cueVariable)); err == nil {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// A cueWriter keeps what is written to it, and makes the file at path once that holds the cue.
type cueWriter struct {
	text      *strings.Builder
	cue, path string
}

func (w cueWriter) Write(p []byte) (int, error) {
	w.text.Write(p)
	if !strings.Contains(w.text.String(), w.cue) {
		return len(p), nil
	}
	return len(p), os.WriteFile(w.path, nil, 0o600)
}
