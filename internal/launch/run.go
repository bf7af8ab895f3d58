package launch

import (
	"os"
	"runtime"
	"slices"

	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/pmi"
)

// Run runs a job to its end, and returns nil if every rank succeeded. When a
// job fails, or this process dies, the ranks' process groups are killed.
func Run(cfg *Config) *Failure {
	switch f := cfg.check(); {
	case f != nil:
		return f
	case cfg.Join != nil:
		return runJoined(cfg)
	case cfg.spansHosts():
		return handOver(cfg)
	}
	return runHere(cfg, nil)
}

// A share is the part of a job that runs on this host.
type share struct {
	size int   // of the job
	ids  []int // the ranks here, in ascending order
}

func shareOf(cfg *Config, n *nodes) share {
	if n != nil {
		return share{len(n.NodeOf), n.RanksOf(n.Self)}
	}
	s := share{size: cfg.Size()}
	for id := range s.size {
		s.ids = append(s.ids, id)
	}
	return s
}

// index returns a rank's place among those here, and whether it is one.
func (s share) index(id int) (int, bool) { return slices.BinarySearch(s.ids, id) }

// runHere runs cfg's programs on this host: as the whole job if n is nil, and else as one node's share.
func runHere(cfg *Config, n *nodes) *Failure {
	here := shareOf(cfg, n)
	if f := reserveDescriptors(cfg, n.socketCount()); f != nil {
		return n.withdraw(f)
	}
	paths, release, f := n.locate(cfg)
	defer release()
	if f != nil {
		return f
	}
	if f := n.awaitOthers(); f != nil {
		return f
	}
	out, f := newOutput(cfg, here)
	if f != nil {
		return n.withdraw(f)
	}
	defer out.close()

	// A rank takes its cores from the thread that forks it, and is killed when
	// that thread ends, which only other code in this process could bring about.
	// Otherwise the lock is worth avoiding: it slows every wake-up.
	if cfg.BindToCore || !cfg.Standalone {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
	}
	sp, err := newSpawner(cfg, here, paths)
	if err != nil {
		return n.withdraw(failf(StatusFailed, "cannot start the job: %v", err))
	}
	defer sp.close()
	profiles, f := newProfiles(cfg)
	if f != nil {
		return n.withdraw(f)
	}
	notes, f := newNotes(cfg, here, n)
	if f != nil {
		return n.withdraw(f)
	}
	j := &job{
		cfg: cfg, share: here, nodes: n, spawner: sp, out: out, notes: notes, profiles: profiles,
		reporting: reporting{results: make(chan diag.WaitReports, 1)},
		children:  make(chan os.Signal, 1),
		served:    make(chan served, len(here.ids)),
		barrier:   make(chan struct{}, 1),
	}
	j.openServer()
	if n != nil {
		j.signals, f = n.start()
		if f != nil {
			return f
		}
	} else if cfg.Standalone {
		j.signals = catchSignals()
	}
	return n.conclude(j.finishTrace(j.run()))
}

func (j *job) openServer() {
	// MPICH names files after the PMI space, so no two jobs may share its name.
	j.server = pmi.NewServer(j.cfg.ID, j.spawner.apps, func() { trySend(j.barrier, struct{}{}) })
	options := pmi.Options{Check: j.cfg.Check, Stats: j.cfg.Stats, Trace: j.traces(), Spans: j.traces()}
	if j.nodes != nil {
		j.server.Share(j.nodes.NodeOf, j.nodes.Self)
		options.ClockAhead = j.nodes.ClockAhead
	}
	if j.cfg.Grace != nil {
		options.Grace, j.grace = true, newGrace(*j.cfg.Grace)
	}
	if j.profiles != nil {
		options.ProfileDir = j.profiles.dir
	}
	j.server.Diagnose(options, j.notes.take)
}

// traces reports whether the job has a trace, which only node 0 writes.
func (j *job) traces() bool { return j.cfg.Trace != "" || j.nodes != nil && j.nodes.Trace }
