package launch

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

// The trace may go to a pipe, such as a compressor's. The job then waits for that reader
// as it does for the reader of its output: for as long as the user does.

const (
	// openPatience is how long a named pipe may be without a reader. One that a script
	// has started just before us opens it well within that.
	openPatience = 2 * time.Second

	// writePatience is how long a write may wait once the user wants an end. A reader
	// that is at work empties a pipe many times in it.
	writePatience = time.Second
)

var errUnread = errors.New("it is a pipe that nobody reads")

// A traceFile is where the trace is written.
type traceFile struct {
	*os.File
	isPipe    bool
	impatient atomic.Bool
}

// createTraceFile opens path for writing only. Were we a pipe's reader too, as
// os.Create would make us, a write would wait for ever for one that has gone.
func createTraceFile(path string) (*traceFile, error) {
	info, err := os.Stat(path)
	if err != nil || info.Mode()&os.ModeNamedPipe == 0 {
		file, err := os.Create(path)
		return &traceFile{File: file}, err
	}
	for deadline := time.Now().Add(openPatience); time.Now().Before(deadline); time.Sleep(lookTime) {
		if file, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NONBLOCK, 0); !errors.Is(err, syscall.ENXIO) {
			return &traceFile{File: file, isPipe: true}, err
		}
	}
	return nil, errUnread
}

func (t *traceFile) Write(p []byte) (int, error) {
	if t.impatient.Load() {
		t.losePatience()
	}
	n, err := Blocking{t.File}.Write(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = errUnread
	}
	return n, err
}

// losePatience limits the wait of every write, also of one that has begun. t may be nil.
func (t *traceFile) losePatience() {
	if t != nil && t.isPipe {
		t.impatient.Store(true)
		_ = t.SetWriteDeadline(time.Now().Add(writePatience)) // macOS has none for a named pipe
	}
}

// finishTrace completes the trace, and returns the job's failure, if any, given what it was before.
func (j *job) finishTrace(f *Failure) *Failure {
	file := j.notes.file
	if file == nil {
		return f
	}
	closed := make(chan error, 1)
	go func() { closed <- cmp.Or(j.notes.trace.Close(), file.Close()) }()
	err := j.awaitTrace(closed)
	if err == nil {
		return f
	}
	lost := failf(StatusFailed, "cannot write the trace %q: %v", file.Name(), cause(err))
	if f == nil {
		return lost
	}
	f.Details += "mpirun: " + lost.Message + "\n"
	return f
}

// awaitTrace returns what comes from closed. The ranks are over, so a signal or the timeout only limits this wait.
func (j *job) awaitTrace(closed <-chan error) error {
	for j.notes.file.isPipe && !j.impatient {
		select {
		case err := <-closed:
			return err
		case sig := <-j.signals:
			if slices.Contains(endingSignals(), sig) {
				j.losePatience()
			}
		case <-j.timeout:
			j.losePatience()
		}
	}
	return <-closed
}
