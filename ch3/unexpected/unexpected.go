// Package unexpected keeps the messages that have arrived before their receives,
// and bounds the memory that they take.
//
// A rank that keeps too many bytes throttles its senders, which then keep theirs
// until they have matched. Small sends are throttled only for their own kind's
// bytes, since a correct program may rely on them whatever else is in flight. Medium
// ones, which only a network sends unasked, are counted apart and throttle no other.
package unexpected

import (
	"math/bits"
	"slices"

	"github.com/nempi/nempi/ch3/match"
	"github.com/nempi/nempi/ch3/packet"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/nemesis"
)

// SmallLimit is the longest send that a program may expect not to wait for its receive.
const SmallLimit = 1 << 10

// Which sends are throttled.
const (
	ThrottleNone   nemesis.Throttle = iota
	ThrottleMedium                  // those of over nemesis.MaxPayload
	ThrottleLong                    // all but small ones
	ThrottleAll
)

const (
	// Each of the two main counts is bounded by 64 MiB. The throttle comes early enough
	// for all that can be on its way, and goes with enough slack that it seldom changes.
	throttleAt, unthrottleAt = 60 << 20, 52 << 20

	// Medium messages go unasked only to save time, so they get little room.
	throttleMediumAt, unthrottleMediumAt = 8 << 20, 4 << 20

	// overhead is about what a message and its places in the table take, so that
	// empty messages count against the bound too.
	overhead = 256

	// maxSpareBytes bounds the messages kept for reuse. Medium ones are kept only
	// up to half of it, or one burst of them would leave no room for the others.
	maxSpareBytes = 16 << 20

	// Payloads are kept in powers of two, from 1<<minPayloadLog to packet.LongLimit.
	minPayloadLog, payloadClasses = 4, 15
	noBody                        = payloadClasses
)

// Allows reports whether a send may go with its bytes, unasked.
func Allows(level nemesis.Throttle, size int, synchronous bool) bool {
	return size <= nemesis.MaxPayload && (level < ThrottleLong || level == ThrottleLong && size <= SmallLimit && !synchronous)
}

// A Message takes 96 bytes, since a million may wait. What only some have is in their body.
type Message = match.Entry[Kept]

// Kept is an envelope, apart from its key.
type Kept struct {
	sig        layout.Sig
	size       int
	body       *body // nil for the RTS of a short message
	from       int32
	sender     packet.ID
	Generation uint32 // rises when the message is discarded
	count      uint16 // if it has no body
	kind       uint8
}

type body struct {
	data    []byte
	count   int
	address uint64
	note    *packet.Note
}

// A Queue is one rank's unexpected messages.
type Queue struct {
	match.Messages[Kept]
	Arrived  uint64           // ever
	Throttle nemesis.Throttle // the level that the senders should be told

	// These are the bytes held, claimed messages included. Small messages count as short ones too.
	small, short, medium int

	spare      [payloadClasses + 1][]*Message
	spareBytes int

	// named has the messages whose senders wait for an answer. It is nil until one is first sought.
	named map[name]*Message
}

// A name is what a sender calls a message that it waits for an answer to.
type name struct {
	from   int32
	sender packet.ID
}

// From returns the sender's rank in the job.
func (k *Kept) From() int { return int(k.from) }

// AwaitsAnswer reports whether the message's sender waits for a CTS or a Done.
func (k *Kept) AwaitsAnswer() bool { return k.kind == packet.KindRTS || k.kind == packet.KindSync }

// Named returns the RTS or synchronous message, claimed or not, that a rank has sent under that id, or nil.
func (q *Queue) Named(from int, sender packet.ID) *Message {
	if q.named == nil {
		q.named = map[name]*Message{}
		for _, m := range slices.Concat(q.All(), q.AllClaimed()) {
			q.name(m)
		}
	}
	return q.named[name{int32(from), sender}]
}

func (q *Queue) name(m *Message) {
	if k := &m.Value; q.named != nil && k.AwaitsAnswer() {
		q.named[name{k.from, k.sender}] = m
	}
}

func (q *Queue) unname(m *Message) {
	if k := &m.Value; q.named != nil && k.AwaitsAnswer() {
		delete(q.named, name{k.from, k.sender})
	}
}

// Revoke leaves only the envelope of a message, whose kind becomes KindRevoke.
func (q *Queue) Revoke(m *Message) {
	q.unname(m)
	q.charge(&m.Value, -1)
	m.Value.kind = packet.KindRevoke
}

func payloadClass(n int) int { return bits.Len(uint(max(n, 1)-1) >> minPayloadLog) }

// class returns which of the spares a message belongs with, and its cost in bytes.
func (k *Kept) class() (class, cost int) {
	if k.body == nil {
		return noBody, overhead
	}
	return payloadClass(cap(k.body.data)), overhead + cap(k.body.data)
}

// Keep lists a new message, and returns room for the n bytes that came with it.
func (q *Queue) Keep(env *packet.Envelope, n int) (*Message, []byte) {
	class := payloadClass(n)
	if env.Kind == packet.KindRTS && env.Size <= nemesis.MaxPayload && env.Note == nil && n == 0 {
		class = noBody
	}
	m := q.newMessage(class)
	k := &m.Value
	m.Key, k.sig, k.size, k.from, k.sender, k.count, k.kind = env.Key, env.Sig, env.Size, env.From, env.Sender, uint16(env.Count), env.Kind
	q.Arrived++
	q.Add(m)
	q.name(m)
	q.charge(k, +1)
	if b := k.body; b != nil {
		b.data, b.count, b.address, b.note = b.data[:n], env.Count, env.Address, env.Note
		return m, b.data
	}
	return m, nil
}

func (q *Queue) newMessage(class int) *Message {
	last := len(q.spare[class]) - 1
	if last < 0 {
		m := new(Message)
		if class != noBody {
			m.Value.body = &body{data: make([]byte, 1<<(class+minPayloadLog))}
		}
		return m
	}
	m := q.spare[class][last]
	q.spare[class][last], q.spare[class] = nil, q.spare[class][:last]
	_, cost := m.Value.class()
	q.spareBytes -= cost
	return m
}

// Open fills in a message's envelope, and returns the bytes that came with it.
// They stay as they are until the message has been discarded, and another kept.
func Open(m *Message, env *packet.Envelope) []byte {
	k := &m.Value
	env.Key, env.Sig, env.Size, env.From, env.Sender, env.Count, env.Kind = m.Key, k.sig, k.size, k.from, k.sender, int(k.count), k.kind
	if b := k.body; b != nil {
		env.Count, env.Address, env.Note = b.count, b.address, b.note
		return b.data
	}
	return nil
}

// Discard unlists a message.
func (q *Queue) Discard(m *Message) {
	q.Remove(m)
	q.unname(m)
	q.charge(&m.Value, -1)
	m.Value.Generation++
	class, cost := m.Value.class()
	if q.spareBytes < maxSpareBytes/2 || q.spareBytes < maxSpareBytes && cost <= overhead+nemesis.MaxPayload {
		q.spare[class] = append(q.spare[class], m)
		q.spareBytes += cost
	}
}

// charge adds a message to the counts, or with a sign of -1 takes it off, and
// sets the throttle by them. An RTS or a gift is free, as no throttle could keep it away.
func (q *Queue) charge(k *Kept, sign int) {
	if k.kind != packet.KindEager && k.kind != packet.KindSync {
		return
	}
	_, cost := k.class()
	if k.size > nemesis.MaxPayload {
		q.medium += sign * cost
	} else {
		q.short += sign * cost
	}
	if k.kind == packet.KindEager && k.size <= SmallLimit {
		q.small += sign * cost
	}
	switch {
	case q.small >= throttleAt || q.small > unthrottleAt && q.Throttle == ThrottleAll:
		q.Throttle = ThrottleAll
	case q.short >= throttleAt || q.short > unthrottleAt && q.Throttle >= ThrottleLong:
		q.Throttle = ThrottleLong
	case q.medium >= throttleMediumAt || q.medium > unthrottleMediumAt && q.Throttle >= ThrottleMedium:
		q.Throttle = ThrottleMedium
	default:
		q.Throttle = ThrottleNone
	}
}
