package mpi

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/mpi/internal/core"
)

// process is this process's one world.
var process struct {
	sync.Mutex
	world     *core.World
	err       error // of the first Init
	finalized bool
}

// Run is [Init], main and [Finalize] (MPI_Init_thread and MPI_Finalize). An error
// or a panic in main ends the whole job with status 1, and names the rank.
func Run(main func(world *Comm) error) {
	world, err := Init()
	if failed := (*core.StartError)(nil); errors.As(err, &failed) {
		failed.Abort()
	} else if err != nil {
		panic(err)
	}
	reason := "ended its goroutine before returning"
	defer func() {
		if value := recover(); value != nil {
			fmt.Fprintf(os.Stderr, "panic: %v\n\n%s", value, panicStack())
			reason = fmt.Sprint("panicked: ", value)
		}
		if reason != "" {
			world.core().World().Abort(1, reason)
		}
	}()
	if err = main(world); err == nil {
		if w, closed := claimWorld(); closed == nil { // else main has called Finalize itself
			err = w.Finalize()
		}
	}
	world.core().World().ExitIfPeerFailed(err)
	reason = ""
	if err != nil {
		reason = "failed: " + err.Error()
	}
	if len(reason) > longReason {
		fmt.Fprintln(os.Stderr, err)
	}
}

// RunContext is [Run] with a context that ends at the first SIGINT or SIGTERM, and
// whose [context.Cause] names the signal (MPI_Init_thread and MPI_Finalize are the
// nearest). world is not bound to it, so that the ranks can still agree to stop, and
// save their work. After a signal during Init, main starts with a context that has ended.
//
// A second signal ends a program that runs without a launcher. A launcher's ranks
// ignore it, since one request to stop often reaches them twice; the launcher
// kills them when their time is up, or at its own second signal.
func RunContext(main func(ctx context.Context, world *Comm) error) {
	ctx, release := core.CatchSignals()
	defer release()
	Run(func(world *Comm) error { return main(ctx, world) })
}

// longReason is a little less than the launcher's one line has room for. A longer
// error is also printed whole, since its root cause is usually at its end.
const longReason = 1000

// panicStack returns the stack of a panicking goroutine from the frame that
// panicked, as the runtime would print it.
func panicStack() string {
	stack := string(debug.Stack())
	heading, _, _ := strings.Cut(stack, "\n")
	_, frames, _ := strings.Cut(stack, "\npanic(")
	if lines := strings.SplitN(frames, "\n", 3); len(lines) == 3 { // a frame takes two
		return heading + "\n" + lines[2]
	}
	return stack
}

// Init joins the job that started this process, and returns the communicator of
// all its ranks (MPI_Init_thread with MPI_THREAD_MULTIPLE, and MPI_COMM_WORLD).
// Without a launcher the job has one rank. A process calls it once.
//
// Unless the program or its user has set GOMAXPROCS, Init sets it to the rank's
// share of the cores, plus one.
func Init() (*Comm, error) {
	process.Lock()
	defer process.Unlock()
	switch {
	case process.finalized:
		return nil, errs.New(ErrClosed, "mpi: Init: Finalize has been called, and a process joins a job only once")
	case process.world != nil:
		return nil, errs.New(ErrArg, "mpi: Init: it has been called already; pass on the communicator that it returned")
	case process.err == nil:
		process.world, process.err = core.Join()
	}
	if process.err != nil {
		return nil, fmt.Errorf("mpi: Init: %w", process.err)
	}
	return (*Comm)(process.world.Comm()), nil
}

// Finalize leaves the job (MPI_Finalize). Every rank must call it. It finishes
// every transfer that has matched, drops the messages that have not with a
// warning on standard error, and ends their requests with [ErrClosed].
//
// Under mpirun -grace it returns [ErrAborted] once a rank has failed.
//
// When a panic runs it, as a deferred call, it returns [ErrAborted] at once, so
// that the panic ends the job where it would otherwise wait for ever.
func Finalize() error {
	if panicking() {
		return errs.New(ErrAborted, "mpi: Finalize: skipped, because this goroutine is panicking")
	}
	w, err := claimWorld()
	if err == nil {
		err = w.Finalize()
	}
	if err != nil {
		return fmt.Errorf("mpi: Finalize: %w", err)
	}
	return nil
}

// claimWorld returns the world to the one caller that is to close it.
func claimWorld() (*core.World, error) {
	process.Lock()
	defer process.Unlock()
	switch {
	case process.world == nil:
		return nil, errs.New(ErrClosed, "Init has not been called, or has failed")
	case process.finalized:
		return nil, errs.New(ErrClosed, "it has been called already")
	}
	process.finalized = true
	return process.world, nil
}

// panicking reports whether the caller runs in a call that a panic deferred to.
func panicking() bool {
	callers := make([]uintptr, 64)
	frames := runtime.CallersFrames(callers[:runtime.Callers(0, callers)])
	for {
		frame, more := frames.Next()
		if frame.Function == "runtime.gopanic" || !more {
			return more
		}
	}
}
