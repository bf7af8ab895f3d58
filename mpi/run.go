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

// Run calls [Init], then main with the communicator of all ranks, and then [Finalize]
// (MPI_Init_thread and MPI_Finalize). If main returns an error or panics, the whole job
// ends with status 1 and a message that names the rank.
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

// RunContext is [Run] with a context that ends at the first SIGINT or SIGTERM
// (MPI_Init_thread and MPI_Finalize are the nearest). Its [context.Cause] names the
// signal. Calls on world do not end with the context, so the ranks can still agree to
// stop, and save their work. If the signal comes during Init, main starts with a context
// that has already ended.
//
// A second signal ends a program that runs without a launcher. Under a launcher such as
// mpirun, ranks ignore it, because one Ctrl-C often reaches them twice. The launcher
// kills them when the time of -grace is up, or when it gets a second signal itself.
func RunContext(main func(ctx context.Context, world *Comm) error) {
	ctx, release := core.CatchSignals()
	defer release()
	Run(func(world *Comm) error { return main(ctx, world) })
}

// longReason is a little less than the launcher prints of a rank's reason for failing.
// Run also prints a longer error itself, whole, since its root cause is usually at its
// end.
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

// Finalize leaves the job (MPI_Finalize). Every rank must call it. It finishes every
// message that a receive has matched. It drops the others, with a warning on standard
// error, and their requests give [ErrClosed].
//
// Under mpirun -grace it returns [ErrAborted] once a rank has failed.
//
// It may be deferred. During a panic it returns [ErrAborted] at once, without waiting
// for the other ranks, so that the panic ends the job.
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

// claimWorld returns the world to its first caller, who must finalize it, and an error
// to any other.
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

// panicking reports whether the caller is within a deferred call that a panic is
// running.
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
