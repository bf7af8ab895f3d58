package diag

import (
	"bufio"
	"bytes"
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
	encoded bytes.Buffer
	encoder *json.Encoder // into encoded
	written bool          // some record has been
	jobID   string
	closed  bool    // a node that has been lost may still have events on their way
	waiting []bool  // by rank: a slice is open
	spans   []spans // by rank
	latest  int64
	arrows  int64
}

// traceBuffer is what a pipe holds, and makes the cost of a write small beside that of encoding.
const traceBuffer = 64 << 10

// NewTrace starts the trace of a job of the given size.
func NewTrace(w io.Writer, size int) *Trace {
	t := &Trace{
		origin: time.Now().UnixNano(), w: bufio.NewWriterSize(w, traceBuffer),
		waiting: make([]bool, size), spans: make([]spans, size),
	}
	t.encoder = json.NewEncoder(&t.encoded)
	fmt.Fprint(t.w, `{"displayTimeUnit":"ns","traceEvents":[`)
	for rank := range int64(size) {
		name := fmt.Sprint("rank ", rank)
		t.label(rank, ownLane, "process_name", name)
		t.label(rank, ownLane, "thread_name", name)
	}
	return t
}

// Name has the job's ID written in the file. Call it before Close.
func (t *Trace) Name(jobID string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.jobID = jobID
}

// Add writes a batch of one rank's events. It fails only if they are malformed.
func (t *Trace) Add(rank int, batch []byte) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	for len(batch) > 0 && !t.closed {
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
	t.latest = max(t.latest, ev.Time)
	switch ev.Kind {
	case Sent:
		t.put(rank, ownLane, ev.Time, record{
			Phase: phaseSlice, Duration: markDuration, Category: "send", Name: &ev.Call,
			Args: messageArgs{To: &ev.Peer, Tag: ev.Tag, Bytes: ev.Bytes},
		})
	case Received:
		t.put(rank, ownLane, ev.Time, record{
			Phase: phaseSlice, Duration: markDuration, Category: "receive", Name: &ev.Call,
			Args: messageArgs{From: &ev.Peer, Tag: ev.Tag, Bytes: ev.Bytes},
		})
		t.arrows++
		name := "message"
		t.put(ev.Peer, ownLane, ev.SentAt, record{Phase: phaseArrowTail, Category: name, Name: &name, ID: t.arrows})
		t.put(rank, ownLane, ev.Time, record{Phase: phaseArrowHead, Category: name, Name: &name, ID: t.arrows, Binding: "e"})
	case WaitBegan:
		t.waiting[rank] = true
		t.put(rank, ownLane, ev.Time, record{Phase: phaseBegin, Category: "wait", Name: new("wait: " + ev.Call)})
	case WaitEnded:
		t.waiting[rank] = false
		t.put(rank, ownLane, ev.Time, record{Phase: phaseEnd})
	case WaitJoined:
		t.put(rank, ownLane, ev.Time, record{Phase: phaseSlice, Duration: markDuration, Category: "wait", Name: new("wait: " + ev.Call)})
	case RegionBegan, TaskBegan:
		t.beginSpan(rank, ev)
	case SpanEnded:
		t.endSpan(rank, ev.Tag, ev.Time)
	}
}

// put writes a record of the given time on one of a rank's tracks.
func (t *Trace) put(rank int64, lane int, at int64, r record) {
	r.Time = new(microseconds(max(at-t.origin, 0)))
	t.putUntimed(rank, lane, &r)
}

// label names a rank's process, or one of its tracks.
func (t *Trace) label(rank int64, lane int, what, name string) {
	t.putUntimed(rank, lane, &record{Phase: phaseMetadata, Name: &what, Args: map[string]string{"name": name}})
}

func (t *Trace) putUntimed(rank int64, lane int, r *record) {
	r.Process, r.Thread = rank+1, t.thread(rank, lane) // viewers take process 0 for the kernel's
	separator := ",\n"
	if !t.written {
		separator, t.written = "\n", true
	}
	t.encode(separator, r)
}

// encode writes a value as JSON, after some text.
func (t *Trace) encode(before string, value any) {
	t.encoded.Reset()
	t.encoded.WriteString(before)
	_ = t.encoder.Encode(value) // strings and finite numbers all encode
	_, _ = t.w.Write(bytes.TrimSuffix(t.encoded.Bytes(), []byte("\n")))
}

// Close ends the waits and spans that never did, and completes the file.
func (t *Trace) Close() error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.closed = true
	end := Event{Kind: WaitEnded, Time: max(time.Now().UnixNano(), t.latest+1)}
	for rank, waiting := range t.waiting {
		if waiting {
			t.write(int64(rank), &end)
		}
		for _, id := range slices.Sorted(maps.Keys(t.spans[rank].open)) {
			t.endSpan(int64(rank), id, end.Time)
		}
	}
	fmt.Fprint(t.w, "\n]")
	if t.jobID != "" {
		t.encode(`,"otherData":`, map[string]string{"job_id": t.jobID})
	}
	fmt.Fprint(t.w, "}\n")
	return t.w.Flush()
}
