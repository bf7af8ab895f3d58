package diag

import (
	"bytes"
	"encoding/binary"
	"errors"
)

// An EventKind says what happened.
type EventKind uint8

// The kinds of Event.
const (
	Sent      EventKind = iota // a send was started
	Received                   // a receive completed
	WaitBegan                  // the first of the rank's goroutines began to wait
	WaitEnded                  // the last one stopped

	// A span is a stretch of time that may overlap others. Its events have its number in Tag.
	RegionBegan // Call is the name, quoted as in Go
	TaskBegan   // a nonblocking call of several steps, such as a collective
	SpanEnded
	WaitJoined // a goroutine began to wait while another did

	eventKinds
)

// An Event is one entry of a trace. Times are Unix nanoseconds, by the clock of the mpirun that writes it.
type Event struct {
	Kind             EventKind
	Call             string
	Time             int64
	Peer, Tag, Bytes int64

	// SentAt is the Time of a Received message's Sent. So one event holds both
	// ends of an arrow, and none is left hanging when a rank dies.
	SentAt int64
}

func (ev *Event) numbers() [5]*int64 {
	return [...]*int64{&ev.Time, &ev.Peer, &ev.Tag, &ev.Bytes, &ev.SentAt}
}

// Append adds the event to a batch.
func (ev *Event) Append(batch []byte) []byte {
	batch = append(append(append(batch, byte(ev.Kind)), ev.Call...), 0)
	for _, n := range ev.numbers() {
		batch = binary.AppendVarint(batch, *n)
	}
	return batch
}

var errBadBatch = errors.New("a trace event is malformed")

// cutEvent returns the first event of a batch that is not empty, and the rest.
func cutEvent(batch []byte) (ev Event, rest []byte, err error) {
	call, rest, found := bytes.Cut(batch[1:], []byte{0})
	ev.Kind, ev.Call = EventKind(batch[0]), string(call)
	if !found || ev.Kind >= eventKinds {
		return ev, nil, errBadBatch
	}
	for _, n := range ev.numbers() {
		var width int
		*n, width = binary.Varint(rest)
		if width <= 0 {
			return ev, nil, errBadBatch
		}
		rest = rest[width:]
	}
	return ev, rest, nil
}
