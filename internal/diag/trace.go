package diag

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"sync"
	"time"
)

// A Trace writes the ranks' events in the Chrome trace format, as they come.
// Each rank is a process with one track for its waits and messages, and as many
// more as it has spans open at once. It is safe from any goroutine.
type Trace struct {
	origin int64

	mu      sync.Mutex
	w       *bufio.Writer // keeps the first error, for Close
	waiting []bool        // by rank: a slice is open
	spans   []spans       // by rank
	latest  int64
	arrows  int64
}

// NewTrace starts the trace of a job of the given size.
func NewTrace(w io.Writer, size int) *Trace {
	t := &Trace{origin: time.Now().UnixNano(), w: bufio.NewWriterSize(w, 64<<10), waiting: make([]bool, size), spans: make([]spans, size)}
	separator := `{"displayTimeUnit":"ns","traceEvents":[`
	for rank := range size {
		for _, what := range []string{"process", "thread"} {
			// Viewers take process 0 for the kernel's.
			fmt.Fprintf(t.w, "%s\n"+`{"ph":"M","pid":%d,"tid":%[2]d,"name":"%s_name","args":{"name":"rank %d"}}`, separator, rank+1, what, rank)
			separator = ","
		}
	}
	return t
}

// Add writes a batch of one rank's events. It fails only if they are malformed.
func (t *Trace) Add(rank int, batch []byte) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(batch) > 0 {
		ev, rest, err := cutEvent(batch)
		if err != nil {
			return err
		}
		t.write(int64(rank), &ev)
		batch = rest
	}
	return nil
}

func (t *Trace) write(rank int64, ev *Event) {
	const message = `,"dur":0.001,"cat":"%s","name":%s,"args":{"%s":%d,"tag":%d,"bytes":%d}}`
	name, _ := json.Marshal(ev.Call) // any string will do
	t.latest = max(t.latest, ev.Time)
	switch ev.Kind {
	case Sent:
		t.begin('X', rank, ev.Time)
		fmt.Fprintf(t.w, message, "send", name, "to", ev.Peer, ev.Tag, ev.Bytes)
	case Received:
		t.begin('X', rank, ev.Time)
		fmt.Fprintf(t.w, message, "receive", name, "from", ev.Peer, ev.Tag, ev.Bytes)
		t.arrows++
		t.begin('s', ev.Peer, ev.SentAt)
		fmt.Fprintf(t.w, `,"cat":"message","name":"message","id":%d}`, t.arrows)
		t.begin('f', rank, ev.Time)
		fmt.Fprintf(t.w, `,"cat":"message","name":"message","id":%d,"bp":"e"}`, t.arrows)
	case WaitBegan:
		t.waiting[rank] = true
		t.begin('B', rank, ev.Time)
		fmt.Fprintf(t.w, `,"cat":"wait","name":"wait: %s}`, name[1:])
	case WaitEnded:
		t.waiting[rank] = false
		t.begin('E', rank, ev.Time)
		fmt.Fprint(t.w, "}")
	case WaitJoined:
		t.begin('X', rank, ev.Time)
		fmt.Fprintf(t.w, `,"dur":0.001,"cat":"wait","name":"wait: %s}`, name[1:])
	case RegionBegan, TaskBegan:
		t.beginSpan(rank, ev)
	case SpanEnded:
		t.endSpan(rank, ev.Tag, ev.Time)
	}
}

func (t *Trace) begin(phase byte, rank, at int64) { t.beginOn(phase, rank, rank+1, at) }

func (t *Trace) beginOn(phase byte, rank, thread, at int64) {
	ns := max(at-t.origin, 0)
	fmt.Fprintf(t.w, ",\n"+`{"ph":"%c","pid":%d,"tid":%d,"ts":%d.%03d`, phase, rank+1, thread, ns/1000, ns%1000)
}

// Close ends the waits and spans that never did, and completes the file.
func (t *Trace) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	end := Event{Kind: WaitEnded, Time: max(time.Now().UnixNano(), t.latest+1)}
	for rank, waiting := range t.waiting {
		if waiting {
			t.write(int64(rank), &end)
		}
		for _, id := range slices.Sorted(maps.Keys(t.spans[rank].open)) {
			t.endSpan(int64(rank), id, end.Time)
		}
	}
	fmt.Fprint(t.w, "\n]}\n")
	return t.w.Flush()
}
