package launch

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"

	"github.com/nempi/nempi/internal/diag"
	"github.com/nempi/nempi/internal/pmi"
)

// notes takes what the ranks say about themselves, on the goroutines that serve them.
type notes struct {
	overdue, suspect chan struct{}
	heeded           chan struct{}
	answers          chan diag.Answer
	severed          chan severance

	traffic []*diag.Traffic // by rank; read once all are served; nil without Stats
	trace   *diag.Trace     // nil without Trace
	file    *os.File
}

// A severance is a rank's word that it has lost a peer.
type severance struct {
	rank int
	pmi.Severance
}

func newNotes(cfg *Config) (*notes, *Failure) {
	size := cfg.Size()
	// There is room for a late answer from each rank, as well as a timely one.
	n := &notes{overdue: make(chan struct{}, 1), suspect: make(chan struct{}, 1), answers: make(chan diag.Answer, 2*size)}
	n.heeded, n.severed = make(chan struct{}, 1), make(chan severance, size)
	if cfg.Stats {
		n.traffic = make([]*diag.Traffic, size)
	}
	if cfg.Trace != "" {
		var err error
		if n.file, err = os.Create(cfg.Trace); err != nil {
			return nil, failf(StatusUsage, "cannot write the trace %q: %v", cfg.Trace, cause(err))
		}
		n.trace = diag.NewTrace(n.file, size)
	}
	return n, nil
}

func (n *notes) take(rank int, topic pmi.Topic, data []byte) error {
	switch {
	case topic == pmi.Overdue:
		offer(n.overdue, struct{}{})
	case topic == pmi.Suspect:
		offer(n.suspect, struct{}{})
	case topic == pmi.Heeded:
		offer(n.heeded, struct{}{})
	case topic == pmi.Severed:
		s, err := pmi.DecodeSeverance(data)
		if err != nil {
			return err
		}
		offer(n.severed, severance{rank, s})
	case topic == pmi.Report:
		var a diag.Answer
		if err := json.Unmarshal(data, &a); err != nil {
			return err
		}
		a.Report.Rank = rank
		offer(n.answers, a)
	case topic == pmi.Traffic && n.traffic != nil:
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
	return "mpirun: traffic\n" + diag.Summary(n.traffic)
}

// close completes the trace, and returns the job's failure, if any, given what it was before.
func (n *notes) close(f *Failure) *Failure {
	if n.trace == nil {
		return f
	}
	err := cmp.Or(n.trace.Close(), n.file.Close())
	if err == nil {
		return f
	}
	lost := failf(StatusFailed, "cannot write the trace %q: %v", n.file.Name(), cause(err))
	if f == nil {
		return lost
	}
	f.Details += "mpirun: " + lost.Message + "\n"
	return f
}
