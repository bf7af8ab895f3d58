package core

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/shmseg"
)

// Local describes a job whose ranks are goroutines of this process.
type Local struct {
	Size     int
	Settings job.Settings

	// Hosts, if set, numbers each rank's host. Ranks of different hosts talk over
	// loopback TCP, as all do under Settings.TCPOnly.
	Hosts []int

	// Copier, if set, returns a rank's means of direct copy. Without it large
	// messages take the pipeline, where the race detector sees every byte.
	Copier func(rank int) lmt.Copier

	// Warnings takes what a process would print, from any rank's goroutine.
	// The default is standard error.
	Warnings io.Writer
}

// Run calls main for every rank, closes the ranks, and returns once all have
// ended. The first to fail, panic or exit its goroutine makes the others' calls
// return ErrAborted, and is the one that the error names.
func (l Local) Run(main func(*Comm) error) error {
	if l.Size < 1 || l.Size > job.MaxNeighbours {
		return errs.New(errs.Arg, "a job has from 1 to %d ranks, not %d", job.MaxNeighbours, l.Size)
	}
	if l.Warnings == nil {
		l.Warnings = os.Stderr
	}
	if l.Hosts == nil {
		l.Hosts = make([]int, l.Size)
	} else if len(l.Hosts) != l.Size {
		return errs.New(errs.Arg, "a job of %d ranks cannot have hosts for %d", l.Size, len(l.Hosts))
	}
	h := &goroutines{}
	places, segments := l.layOut()
	links, err := h.connect(places, segments)
	if err != nil {
		return err
	}
	for rank, segment := range segments {
		var copier lmt.Copier
		if l.Copier != nil {
			copier = l.Copier(rank)
		}
		h.worlds = append(h.worlds, newWorld(&places[rank], segment, copier, links[rank], h, l.Warnings))
	}
	h.watch()
	var ranks sync.WaitGroup
	for _, w := range h.worlds {
		ranks.Go(func() { h.run(w, main) })
	}
	ranks.Wait()
	h.once.Do(func() {}) // no later abort may write the failure
	h.failing.Wait()
	for _, w := range h.worlds {
		w.engine.Stop()
	}
	return h.failure
}

// layOut returns each rank's place, and its handle on its host's segment.
func (l Local) layOut() ([]job.Place, []*shmseg.Segment) {
	places, segments := make([]job.Place, l.Size), make([]*shmseg.Segment, l.Size)
	for rank := range places {
		if segments[rank] != nil {
			continue
		}
		p := job.Place{Rank: rank, Size: l.Size, Cores: runtime.GOMAXPROCS(0), InProcess: true, Settings: l.Settings}
		locate(&p, l.Hosts)
		p.MachineRanks = l.Size
		for local, segment := range shmseg.OnHeap(&p) {
			p.Rank = p.Neighbours[local]
			places[p.Rank], segments[p.Rank] = p, segment
		}
	}
	return places, segments
}

// goroutines is the host of a Local's ranks.
type goroutines struct {
	worlds  []*World
	once    sync.Once
	failure error
	failing sync.WaitGroup
}

func (h *goroutines) run(w *World, main func(*Comm) error) {
	rank, returned := w.place.Rank, false
	defer func() {
		if value := recover(); value != nil {
			h.fail(rank, fmt.Errorf("panicked: %v\n\n%s", value, debug.Stack()))
		} else if !returned {
			h.fail(rank, fmt.Errorf("ended its goroutine before returning"))
		}
	}()
	err := main(w.comm)
	if err == nil {
		err = w.Close()
	}
	returned = true
	if err != nil {
		h.fail(rank, fmt.Errorf("failed: %w", err))
	}
}

func (h *goroutines) fail(rank int, cause error) {
	if h.blame(rank, cause) {
		h.failEngines(rank)
	}
}

// blame records a failure, and reports whether it is the first. The caller must
// then call failEngines.
func (h *goroutines) blame(rank int, cause error) (first bool) {
	h.once.Do(func() {
		h.failure, first = fmt.Errorf("rank %d %w", rank, cause), true
		h.failing.Add(1)
	})
	return first
}

func (h *goroutines) failEngines(rank int) {
	defer h.failing.Done()
	for _, w := range h.worlds {
		w.engine.Fail(errs.New(errs.Aborted, "the job was aborted, because rank %d failed", rank))
	}
}

func (h *goroutines) abort(rank, _ int, reason string) {
	h.fail(rank, errs.New(errs.Aborted, "%s", reason))
	runtime.Goexit()
}

func (*goroutines) leave() error { return nil }
