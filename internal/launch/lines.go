package launch

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxLine is the longest line that is kept whole, less its newline. It also
	// bounds what a pump holds.
	maxLine = 1 << 20
	// A pump's buffer starts small, since most ranks say little, and grows to
	// what a pipe holds while its reads come back full.
	firstBuffer, pipeBuffer = 1 << 10, 64 << 10
	// promptTime is how long an unfinished line waits for its end before it is
	// taken for a prompt.
	promptTime = 100 * time.Millisecond

	// Last words are at most so many bytes, and count as buried once so many
	// lines follow them: about a screen of each.
	lastWordsBytes, buriedLines = 2 << 10, 20
)

// A sink is a file that pumps take turns to write to.
type sink struct {
	w      io.WriteCloser
	broken chan<- error
	prompt bool // show an unfinished line when its rank pauses

	lines   atomic.Int64 // written so far
	midLine atomic.Bool  // open is not nil; for those who cannot wait for mu

	mu     sync.Mutex // held during a write, which may never return
	open   *pump      // whose line is unfinished
	failed bool
	tagged []byte // scratch
}

// write passes on text from p. If another's line is unfinished, it ends that first.
func (s *sink) write(p *pump, text []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p.endedEarly && text[0] == '\n' {
		text = text[1:]
	}
	p.endedEarly = false
	if len(text) == 0 {
		return
	}
	if s.open != nil && s.open != p {
		s.send([]byte{'\n'})
		s.open.endedEarly = true
	}
	if p.tag == "" {
		s.send(text)
	} else {
		s.sendTagged(p.tag, text, s.open == p)
	}
	s.lines.Add(int64(bytes.Count(text, []byte{'\n'})))
	s.open = nil
	if text[len(text)-1] != '\n' {
		s.open = p
	}
	s.midLine.Store(s.open != nil)
}

func (s *sink) sendTagged(tag string, text []byte, continued bool) {
	s.tagged = s.tagged[:0]
	for line := range bytes.Lines(text) {
		if !continued {
			s.tagged = append(s.tagged, tag...)
		}
		s.tagged = append(s.tagged, line...)
		continued = false
	}
	s.send(s.tagged)
}

// send drops everything after a failed write, so that no rank is held up.
func (s *sink) send(b []byte) {
	if s.failed {
		return
	}
	if _, err := s.w.Write(b); err != nil {
		s.failed = true
		trySend(s.broken, err)
	}
}

// A pump copies one stream of one rank to a sink, in whole lines.
type pump struct {
	to       *sink
	tag      string
	remember bool // keep last words

	endedEarly bool // the sink has given its unfinished line a newline; guarded by to.mu

	mu      sync.Mutex  // guards the next four, between run and the prompt timer
	pending []byte      // the unfinished line
	redrawn bool        // the line has a carriage return, as a progress bar does, so any sink shows it
	timing  bool        // the timer runs
	timer   *time.Timer // shows pending as a prompt; made on first need

	tailMu sync.Mutex // guards the rest; never held during a write
	tail   []byte     // the last bytes written
	cut    bool       // tail has lost its start
	tailAt int64      // the sink's line count after them
}

// run returns when r has ended, and all of it has been written.
func (p *pump) run(r io.Reader) {
	buf := make([]byte, firstBuffer)
	for {
		n, err := r.Read(buf)
		p.take(buf[:n])
		if err != nil {
			p.flush()
			return
		}
		if n == len(buf) && n < pipeBuffer {
			buf = make([]byte, 4*n)
		}
	}
}

// take writes the lines that text completes, and keeps the rest.
func (p *pump) take(text []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if end := bytes.LastIndexByte(text, '\n') + 1; end > 0 {
		p.emit(append(p.pending, text[:end]...))
		text = text[end:]
		p.redrawn = false
	}
	p.redrawn = p.redrawn || bytes.IndexByte(text, '\r') >= 0
	p.pending = append(p.pending, text...)
	switch {
	case len(p.pending) > maxLine:
		p.emit(p.pending)
	case len(p.pending) == 0 || p.timing || !p.to.prompt && !p.redrawn:
		// The time counts from the first byte that is held, so that a progress bar shows.
	case p.timer == nil:
		p.timing, p.timer = true, time.AfterFunc(promptTime, p.showPrompt)
	default:
		p.timing = true
		p.timer.Reset(promptTime)
	}
}

func (p *pump) showPrompt() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timing { // else the line has ended while this call waited for mu
		p.emit(p.pending)
	}
}

func (p *pump) flush() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.pending) > 0 {
		p.emit(p.pending)
	}
}

// emit writes text, which starts with pending, and reuses its memory for pending.
func (p *pump) emit(text []byte) {
	p.to.write(p, text)
	if p.remember {
		p.keepTail(text)
	}
	p.pending = text[:0]
	if p.timing {
		p.timing = false
		p.timer.Stop()
	}
}

func (p *pump) keepTail(text []byte) {
	p.tailMu.Lock()
	defer p.tailMu.Unlock()
	p.cut = p.cut || len(p.tail)+len(text) > lastWordsBytes
	p.tail = append(p.tail, text[max(0, len(text)-lastWordsBytes):]...)
	p.tail = slices.Delete(p.tail, 0, max(0, len(p.tail)-lastWordsBytes))
	p.tailAt = p.to.lines.Load()
}

// lastWords returns the last lines written, if they are hidden or buried.
func (p *pump) lastWords(hidden bool) []string {
	p.tailMu.Lock()
	defer p.tailMu.Unlock()
	if len(p.tail) == 0 || !hidden && p.to.lines.Load()-p.tailAt < buriedLines {
		return nil
	}
	lines := strings.Split(strings.TrimSuffix(string(p.tail), "\n"), "\n")
	if p.cut && len(lines) > 1 {
		return lines[1:]
	}
	return lines
}
