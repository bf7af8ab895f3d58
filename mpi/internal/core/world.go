// Package core owns start-up, the end of a job, and communicators.
//
// Join makes this process a rank of the job that started it. Local.Run makes a
// whole job out of goroutines, with the same engine on heap memory. Either way
// a rank is a World, whose first Comm holds everyone (comm.go).
//
// A process finds its neighbours (hosts.go), shares their segment (join.go), opens its
// port (network.go), and connects to mpirun's diagnostics (diagnose.go) and to its notices
// of failure (grace.go). World.Close ends the rank, after its windows and endpoints (services.go).
package core

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/mpi/internal/observe"
	"github.com/nempi/nempi/mpi/internal/shmcoll"
	"github.com/nempi/nempi/mpi/internal/spec"
	"github.com/nempi/nempi/mpi/internal/task"
	"github.com/nempi/nempi/nemesis"
	"github.com/nempi/nempi/shmseg"
	"github.com/nempi/nempi/shmseg/arena"
)

// A host is what a rank runs under: a launcher's job, or Local.Run.
type host interface {
	// abort ends the job, and never returns. The reason follows "rank N ".
	abort(rank, code int, reason string)
	// leave says that the rank has finished.
	leave() error
}

// A World is one rank of one job.
type World struct {
	services Services
	place    *job.Place
	engine   *ch3.Engine
	tasks    *task.Scheduler
	observer *observe.Observer
	host     host
	warnings io.Writer
	everyone []int32
	comm     *Comm
	groups   *shmcoll.Table
	contexts atomic.Uint64 // how many contexts this rank has drawn

	quarantine quarantine
}

func newWorld(p *job.Place, segment *shmseg.Segment, copier lmt.Copier, network nemesis.Network, h host, warnings io.Writer) *World {
	w := &World{place: p, engine: ch3.New(p, segment, copier, network), host: h, warnings: warnings, everyone: make([]int32, p.Size)}
	for rank := range w.everyone {
		w.everyone[rank] = int32(rank)
	}
	w.tasks = task.NewScheduler(w.engine)
	w.groups = shmcoll.NewTable(p, segment, w.tasks)
	first := ContextProposal{Context: ch3.FirstContext, Slot: w.groups.Propose()}
	w.comm = w.NewComm(p.Rank, w.everyone, func(int) ContextProposal { return first })
	return w
}

// Comm returns the communicator of all ranks.
func (w *World) Comm() *Comm { return w.comm }

// Place returns the rank's place in the job.
func (w *World) Place() *job.Place { return w.place }

// Heap returns the rank's slices in shared memory.
func (w *World) Heap() *arena.Heap { return w.engine.Heap() }

// Bell returns the bell of a rank of the job, which must be a neighbour. Ring it
// after changing shared memory that the rank may await.
func (w *World) Bell(rank int) shmseg.Bell {
	local, _ := w.place.LocalRank(rank)
	return w.groups.Bell(local)
}

// Abort ends the job with the exit status code, and never returns. The user
// reads reason after "rank N ".
func (w *World) Abort(code int, reason string) {
	if code < 1 || code > 255 {
		code = 1
	}
	w.host.abort(w.place.Rank, code, reason)
}

// Close ends the rank, together with all the others, and warns of messages that
// it never received.
func (w *World) Close() error {
	w.services.onFinalize(w.engine.Depart)
	w.quarantine.close(w)
	w.warnOfForgotten()
	unmatched, err := w.engine.Close(w.everyone)
	if err != nil {
		return err
	}
	w.engine.Locked(func(ch3.Held) { unmatched = slices.DeleteFunc(unmatched, w.tasks.IsLeftover) })
	w.warnOf(unmatched)
	w.engine.Stop()
	return w.host.leave()
}

// warnOfForgotten names the nonblocking collectives that nobody has waited for. Under -check they end the job.
func (w *World) warnOfForgotten() {
	var names []string
	w.engine.Locked(func(in ch3.Held) { names = in.Forgotten() })
	if len(names) == 0 || w.place.Settings.Check {
		return
	}
	more := ""
	if len(names) > 1 {
		more = fmt.Sprintf(", nor for %d more", len(names)-1)
	}
	fmt.Fprintf(w.warnings, "nempi: warning: rank %d reached Finalize, and never waited for its %s%s\n", w.place.Rank, names[0], more)
}

// namedUnmatched is how many unmatched messages a warning describes.
const namedUnmatched = 3

func (w *World) warnOf(unmatched []packet.Envelope) {
	if len(unmatched) == 0 {
		return
	}
	var named []string
	for _, m := range unmatched[:min(len(unmatched), namedUnmatched)] {
		purpose := p2p.TagName(int(m.Key.Tag))
		if (m.Key.Context-ch3.FirstContext)%contexts == collectiveContext {
			purpose = fmt.Sprint("for its ", spec.KindOf(int(m.Key.Tag)))
		}
		named = append(named, fmt.Sprintf("from rank %d, %s, %d bytes", m.Key.Source, purpose, m.Size))
	}
	if more := len(unmatched) - len(named); more > 0 {
		named = append(named, fmt.Sprintf("and %d more", more))
	}
	noun := "messages"
	if len(unmatched) == 1 {
		noun = "message"
	}
	fmt.Fprintf(w.warnings, "nempi: warning: rank %d dropped %d unmatched %s at Finalize: %s\n",
		w.place.Rank, len(unmatched), noun, strings.Join(named, "; "))
}
