package pmi

import (
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// notePiece is what one line carries, before base64.
	notePiece = 3000
	// maxNote bounds what a rank can make the server hold.
	maxNote = 4 << 20
)

// Options are the flags of nempi's mpirun that the ranks act on.
type Options struct {
	Check, Stats, Trace, Grace bool

	Spans      bool   // the trace takes spans, which an older mpirun's does not
	ProfileDir string // absolute, and of at most MaxProfileDir bytes; empty for no profile

	// ClockAhead is how far this host's clock is ahead of the one that the trace goes by.
	ClockAhead time.Duration
}

// MaxProfileDir lets the path fit in a line, even if its every byte is escaped.
const MaxProfileDir = maxReason

func (o *Options) byName() map[string]*bool {
	return map[string]*bool{"check": &o.Check, "stats": &o.Stats, "trace": &o.Trace, "grace": &o.Grace, "spans": &o.Spans}
}

func (o Options) words() string {
	var words []string
	for name, on := range o.byName() {
		if *on {
			words = append(words, " "+name+"=1")
		}
	}
	if o.ProfileDir != "" {
		words = append(words, " cpuprofile="+escape(o.ProfileDir))
	}
	if o.ClockAhead != 0 {
		words = append(words, fmt.Sprintf(" clock_ahead=%d", o.ClockAhead))
	}
	slices.Sort(words)
	return strings.Join(words, "")
}

func optionsOf(m message) (o Options) {
	for name, on := range o.byName() {
		*on = m.get(name) == "1"
	}
	o.ProfileDir = unescape(m.get("cpuprofile"))
	ahead, _ := strconv.ParseInt(m.get("clock_ahead"), 10, 64) // unsaid, it is 0
	o.ClockAhead = time.Duration(ahead)
	return o
}

// A Topic says what a note, which a rank sends and nobody answers, is about.
type Topic string

// The topics.
const (
	Overdue Topic = "overdue" // a wait has lasted for NEMPI_STALL
	Suspect Topic = "suspect" // under -check, a wait may be part of a deadlock
	Report  Topic = "report"  // the answer to AskForReport
	Traffic Topic = "traffic" // figures for -stats
	Trace   Topic = "trace"   // events for -trace
	Severed Topic = "severed" // under -grace, a Severance
	Heeded  Topic = "heeded"  // the rank has acted on one more Notice

	listening Topic = "listening" // the rank will give Reports
	heeding   Topic = "heeding"   // the rank will act on Notices
)

// A Severance says that a rank has lost its connection to Peer, whose failure no Notice has announced.
type Severance struct {
	Peer   int
	Reason string // to follow "rank N ", for the rank that says so
}

// Encode returns the data of a note about Severed.
func (s Severance) Encode() []byte { return fmt.Appendf(nil, "%d %s", s.Peer, s.Reason) }

// DecodeSeverance undoes Encode, and makes the reason one printable line.
func DecodeSeverance(data []byte) (Severance, error) {
	peer, reason, _ := strings.Cut(string(data), " ")
	n, err := strconv.Atoi(peer)
	return Severance{n, oneLine(reason)}, err
}

// Options returns mpirun's flags, and whether the launcher is nempi's mpirun.
// Only then may the client use Note, OnWaitReport and OnNotice.
func (c *Client) Options() (Options, bool) { return c.options, c.ours }

// Note sends data to the launcher, and blocks while that is behind. It waits for
// no request. A launcher that has gone is OnLost's business.
func (c *Client) Note(topic Topic, data []byte) {
	c.noting.Lock()
	defer c.noting.Unlock()
	for more := true; more; {
		piece := data[:min(len(data), notePiece)]
		data = data[len(piece):]
		more = len(data) > 0
		// One write for each line, so that no death cuts one short.
		line := fmt.Sprintf("cmd=note topic=%s more=%t data=%s\n", topic, more, base64.RawStdEncoding.EncodeToString(piece))
		if _, err := c.conn.WriteString(line); err != nil {
			return
		}
	}
}

// OnWaitReport has f called, in a goroutine of its own, whenever the launcher wants
// a Report. It is given the number of the round of asking.
func (c *Client) OnWaitReport(f func(round int)) {
	c.onWaitReport.Store(&f)
	c.Note(listening, nil)
}

// Diagnose sets the options that ranks are told, and who takes their notes. It
// comes before Serve. An error from onNote ends that rank's Serve.
func (s *Server) Diagnose(options Options, onNote func(rank int, topic Topic, data []byte) error) {
	s.options, s.onNote = options, onNote
}

// AskForReport asks a rank for a Report, unless it is not one that can answer.
func (s *Server) AskForReport(rank, round int) (asked bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.peers[rank]
	if p.listener == nil || p.stage != Initialized {
		return false
	}
	// A stopped rank's socket fills up at last, and must block only one goroutine.
	if conn := p.listener; !p.beingAsked {
		p.beingAsked = true
		go func() {
			_, _ = fmt.Fprintf(conn, "cmd=%s number=%d\n", askForReport, round) // a rank that has died does not answer
			s.mu.Lock()
			defer s.mu.Unlock()
			p.beingAsked = false
		}()
	}
	return true
}

// note adds a line to the note that a rank has sent so far, and returns what is
// still to be continued.
func (s *Server) note(rank int, conn io.Writer, m message, sofar []byte) ([]byte, error) {
	data, err := base64.RawStdEncoding.AppendDecode(sofar, []byte(m.get("data")))
	switch topic := Topic(m.get("topic")); {
	case err != nil:
	case len(data) > maxNote:
		err = fmt.Errorf("it has over %d bytes", maxNote)
	case m.get("more") == "true":
		return data, nil
	case topic == listening:
		s.mu.Lock()
		defer s.mu.Unlock()
		s.peers[rank].listener = conn
	case topic == heeding:
		s.subscribe(rank, conn)
	case s.onNote != nil:
		if topic == Heeded {
			s.countHeeded(rank)
		}
		err = s.onNote(rank, topic, data)
	}
	if err != nil {
		return nil, fmt.Errorf("sent a bad PMI note: %w", err)
	}
	return data[:0], nil
}
