package core

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/pmi"
	"github.com/nempi/nempi/mpi/internal/observe"
)

func (w *World) observe(hooks observe.Hooks) {
	w.observer = observe.New(w.engine, w.tasks, w.place, hooks)
}

// Observer returns the rank's diagnostics.
func (w *World) Observer() *observe.Observer { return w.observer }

// reportStall prints the rank's own report, where no launcher collects them.
func (w *World) reportStall() {
	if report := w.observer.WaitReport(); len(report.Waits) > 0 {
		fmt.Fprintf(w.warnings, "nempi: rank %d has waited for over %v (NEMPI_STALL), and goes on waiting\n%s",
			w.place.Rank, w.place.Settings.Stall, report.Text())
	}
}

// watch connects a process's engine to nempi's mpirun, or else to standard error.
func (h *process) watch(w *World) {
	if !h.reports {
		w.observe(observe.Hooks{Stalled: func(bool) { w.reportStall() }})
		return
	}
	hooks := observe.Hooks{
		TimeWaits:  h.options.Stats,
		Spans:      h.options.Spans,
		ClockAhead: h.options.ClockAhead,
		Stalled: func(overdue bool) {
			if overdue {
				h.client.Note(pmi.Overdue, nil)
			} else {
				h.client.Note(pmi.Suspect, nil)
			}
		},
		Misused: func(reason string) {
			h.endProfile()
			h.client.Abort(1, reason)
			os.Exit(1)
		},
	}
	if h.options.Trace {
		hooks.Trace = func(batch []byte) { h.client.Note(pmi.Trace, batch) }
	}
	w.observe(hooks)
	h.observer = w.observer
	h.client.OnWaitReport(func(number int) {
		answer := diag.Answer{Round: number, Report: w.observer.WaitReport()}
		h.handIn()
		h.note(pmi.Report, answer)
	})
}

// handIn sends mpirun the trace and the figures so far, as the rank may be about to end.
func (h *process) handIn() {
	if h.observer == nil {
		return
	}
	if h.options.Trace {
		h.observer.FlushTrace()
	}
	if h.options.Stats {
		traffic := h.observer.Traffic()
		traffic.NoDirect = h.direct.obstacle
		h.note(pmi.Traffic, traffic)
	}
}

// handInLast is handIn for a rank that is at its end.
func (h *process) handInLast() {
	h.handIn()
	h.endProfile()
}

// startProfile starts the CPU profile, under -cpuprofile.
func (h *process) startProfile(rank int) (err error) {
	if h.options.ProfileDir == "" {
		return nil
	}
	path := diag.ProfilePath(h.options.ProfileDir, rank)
	h.stopProfile, err = diag.StartProfile(path)
	if errors.Is(err, diag.ErrProfiling) {
		fmt.Fprintf(os.Stderr, "nempi: warning: rank %d does not write %q for -cpuprofile: %v\n", rank, path, err)
	} else if err != nil {
		return fmt.Errorf("-cpuprofile: %w", err)
	}
	return nil
}

func (h *process) endProfile() {
	if h.stopProfile == nil {
		return
	}
	if err := h.stopProfile(); err != nil {
		fmt.Fprintf(os.Stderr, "nempi: warning: rank %d has lost its CPU profile: %v\n", h.client.Rank(), err)
	}
}

func (h *process) note(topic pmi.Topic, value any) {
	data, _ := json.Marshal(value) // diag's types all encode
	h.client.Note(topic, data)
}

// watch connects the engines of a Local's ranks to its warnings and its failure.
func (h *goroutines) watch() {
	var turn sync.Mutex // guards the warnings, and asked
	var asked time.Time
	for rank, w := range h.worlds {
		w.observe(observe.Hooks{
			Stalled: func(overdue bool) {
				turn.Lock()
				defer turn.Unlock()
				if overdue {
					w.reportStall()
					return
				}
				if time.Since(asked) < diag.SuspectEvery {
					return
				}
				if earlier := h.waitReports(); earlier.Deadlocked() {
					time.Sleep(diag.ConfirmAfter)
					reports := h.waitReports()
					reports.Confirm(earlier)
					if reports.Deadlocked() {
						h.fail(rank, errs.New(errs.Aborted, "failed -check: the job is deadlocked\n%s", reports.Text()))
					}
				}
				asked = time.Now()
			},
			Misused: func(reason string) {
				if h.blame(rank, errs.New(errs.Arg, "%s", reason)) {
					go h.failEngines(rank) // one of whose locks is held
				}
			},
		})
	}
}

func (h *goroutines) waitReports() (reports diag.WaitReports) {
	for _, w := range h.worlds {
		reports = append(reports, w.observer.WaitReport())
	}
	return reports
}
