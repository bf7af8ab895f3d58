package core

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/pmi"
)

// Under mpirun -grace a rank outlives the failure of another. Only mpirun says who has
// failed, so every rank hears of the same failures, in the order in which it names them.

// heedNotices acts on what mpirun announces as the job ends. ctx ends at the first
// failure, so that Init need not wait for a rank that has gone. Init must end by
// calling joined, with nil if it has failed.
func (h *process) heedNotices() (ctx context.Context, joined func(*World)) {
	if !h.options.Grace && h.stopProfile == nil {
		return context.Background(), func(*World) {}
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	result := make(chan *World, 1)
	world := sync.OnceValue(func() *World { return <-result })
	h.client.OnNotice(func(n pmi.Notice) {
		if n.Failed == pmi.NoRank {
			h.endProfile()
			return
		}
		cancel(pmi.ErrEnding)
		if w := world(); w != nil {
			h.heedFailure(w, n.Failed)
		}
	})
	return ctx, func(w *World) { result <- w }
}

func (h *process) heedFailure(w *World, rank int) {
	if rank == w.place.Rank {
		return // this process has left the group that was killed
	}
	h.peerFailed.Store(true)
	if _, neighbour := w.place.LocalRank(rank); !neighbour {
		awaitLink(func() bool { return h.link.HandedOver(rank) }) // so that MarkFailed takes in its last messages
		w.engine.Locked(func(ch3.Held) { h.link.Forget(rank) })
	}
	w.engine.MarkFailed(rank)
}

// reportSeverance tells mpirun of a lost connection, after a delay in which mpirun may see the
// peer's death itself. If it has seen none, mpirun then announces the peer as failed.
func (h *process) reportSeverance(peer int, loss error) {
	time.AfterFunc(lossDelay, func() { h.client.Note(pmi.Severed, pmi.Severance{Peer: peer, Reason: loss.Error()}.Encode()) })
}

// Finalize is Close for a process. If that fails, it still hands in its diagnostics,
// and writes what it has sent to the other survivors.
func (w *World) Finalize() error {
	err := w.Close()
	if h, ok := w.host.(*process); ok && err != nil {
		h.drain(w)
		h.handInLast()
	}
	return err
}

func (h *process) drain(w *World) {
	if h.link != nil && h.peerFailed.Load() {
		awaitLink(func() (drained bool) {
			w.engine.Locked(func(ch3.Held) { drained = h.link.Drain() })
			return drained
		})
	}
}

// linkPatience is ample for a connection that is still being made, or is full. It
// is reached when the peer has stopped.
const linkPatience, linkPause = time.Second, time.Millisecond

func awaitLink(done func() bool) {
	for deadline := time.Now().Add(linkPatience); !done() && time.Now().Before(deadline); {
		time.Sleep(linkPause)
	}
}

// ExitIfPeerFailed ends the process with no message, if err says only that another
// rank has failed, or that the signal which follows a failure has come. mpirun names that rank.
func (w *World) ExitIfPeerFailed(err error) {
	h, ok := w.host.(*process)
	if !ok || !h.peerFailed.Load() {
		return
	}
	// Not errors.Is: an error that joins several may hold news too, such as a full disk.
	for ; err != nil; err = errors.Unwrap(err) {
		if err == errs.Aborted || err == context.Canceled { //nolint:errorlint // see above
			h.drain(w)
			h.handInLast()
			os.Exit(1)
		}
	}
}
