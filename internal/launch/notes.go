package launch

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/join"
	"github.com/nempi/nempi/internal/pmi"
)

// notes takes what the ranks say about themselves, on the goroutines that serve them.
type notes struct {
	overdue, suspect chan struct{}
	heeded           chan struct{}
	answers          chan diag.Answer
	severed          chan join.Severed
	leader           *nodes // where the rest go, unless this is node 0 or a lone host

	mu      sync.Mutex      // guards traffic, which a node that has been given up may still add to
	traffic []*diag.Traffic // by rank; nil without Stats
	trace   *diag.Trace     // nil without Trace
	file    *traceFile      // likewise
}

func newNotes(cfg *Config, here share, others *nodes) (*notes, *Failure) {
	n := &notes{heeded: make(chan struct{}, 1), severed: make(chan join.Severed, len(here.ids))}
	if !others.leads() {
		n.leader = others
		return n, nil
	}
	// There is room for a late answer from each rank, as well as a timely one.
	n.overdue, n.suspect, n.answers = make(chan struct{}, 1), make(chan struct{}, 1), make(chan diag.Answer, 2*here.size)
	if cfg.Stats {
		n.traffic = make([]*diag.Traffic, here.size)
	}
	if cfg.Trace == "" {
		return n, nil
	}
	var err error
	n.file, err = createTraceFile(cfg.Trace)
	if err != nil {
		return nil, failf(StatusUsage, "cannot write the trace %q: %v", cfg.Trace, cause(err))
	}
	n.trace = diag.NewTrace(n.file, here.size)
	n.trace.Name(cfg.ID)
	return n, nil
}

// take acts on a note from a rank of this host.
func (n *notes) take(rank int, topic pmi.Topic, data []byte) error {
	switch {
	case topic == pmi.Heeded:
		trySend(n.heeded, struct{}{})
	case topic == pmi.Severed:
		s, err := pmi.DecodeSeverance(data)
		if err != nil {
			return err
		}
		trySend(n.severed, join.Severed{Rank: rank, Peer: s.Peer, Reason: s.Reason})
	case n.leader != nil:
		n.leader.SendNote(join.Note{Rank: rank, Topic: string(topic), Data: slices.Clone(data)})
	default:
		return n.collect(rank, topic, data)
	}
	return nil
}

// collect acts on a note that concerns the whole job, from a rank of any host.
func (n *notes) collect(rank int, topic pmi.Topic, data []byte) error {
	switch {
	case topic == pmi.Overdue:
		trySend(n.overdue, struct{}{})
	case topic == pmi.Suspect:
		trySend(n.suspect, struct{}{})
	case topic == pmi.Report:
		var a diag.Answer
		if err := json.Unmarshal(data, &a); err != nil {
			return err
		}
		a.Report.Rank = rank
		trySend(n.answers, a)
	case topic == pmi.Traffic && n.traffic != nil:
		n.mu.Lock()
		defer n.mu.Unlock()
		n.traffic[rank] = nil
		return json.Unmarshal(data, &n.traffic[rank])
	case topic == pmi.Trace && n.trace != nil:
		return n.trace.Add(rank, data)
	default:
		return fmt.Errorf("nobody asked for %.20q", topic)
	}
	return nil
}

// summary returns the text of Stats, or "".
func (n *notes) summary() string {
	if n.traffic == nil {
		return ""
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	return "mpirun: traffic\n" + diag.Summary(n.traffic)
}
