package core

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/pmi"
)

// echoTime is how soon a signal may come again and count as the same one:
// timeout(1) sends each both to its child and to the child's group, and may lose
// its core in between. A person's second Ctrl-C comes later.
const echoTime = 100 * time.Millisecond

// CatchSignals returns a context that ends at the first SIGINT or SIGTERM. It comes
// before Join. The signals act as usual again after release, and in a process
// without a launcher also after the first.
func CatchSignals() (ctx context.Context, release func()) {
	launched := pmi.Launched()
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	stopAfterEcho := func() { time.AfterFunc(echoTime, func() { signal.Stop(signals) }) }
	go func() {
		select {
		case sig := <-signals:
			cancel(signalError(sig.(syscall.Signal)))
			if !launched {
				stopAfterEcho()
			}
		case <-ctx.Done():
		}
	}()
	return ctx, func() {
		if ctx.Err() != nil {
			stopAfterEcho()
		} else {
			signal.Stop(signals)
		}
		cancel(nil)
	}
}

// A signalError is the cause of a context's end. It wraps the context's Err.
type signalError syscall.Signal

func (e signalError) Error() string { return "stopped by " + unix.SignalName(syscall.Signal(e)) }

func (signalError) Unwrap() error { return context.Canceled }
