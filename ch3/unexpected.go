package ch3

import (
	"cmp"
	"math/bits"
	"slices"
)

const (
	// A rank keeps at most 64 MiB of unexpected messages. It throttles its
	// senders early enough for all that can be on its way, and lets them go
	// again with enough slack that the flag seldom changes.
	throttleAt, unthrottleAt = 60 << 20, 52 << 20

	// messageOverhead is about what a message and its index entry take, so
	// that empty messages count against the bound too.
	messageOverhead = 256

	// spareBytes bounds the messages kept for reuse.
	spareBytes = 16 << 20

	// Payloads are kept in powers of two, from 1<<minPayloadLog to eagerLimit.
	minPayloadLog, payloadClasses = 4, 11
)

// A message is one that has arrived before its receive.
type message struct {
	envelope
	sequence uint64 // its place in the order of arrival; 0 when spare
	exact    node[message]
	wild     *[forms - 1]node[message] // made once a wildcard has been used

	// It holds its bytes, or else stands for an RTS or for a send of this rank.
	data       []byte
	rendezvous bool
	offer      offer // its from is set for every message
	own        *request
}

// unexpected holds the messages that wait for a receive. Each is listed under
// its own key, and under its key in each wildcard form that the rank has ever
// asked for, so every search reads the head of one list.
type unexpected struct {
	index    index[message]
	count    int
	indexed  [forms]bool
	sequence uint64

	held      int // bytes, claimed messages included
	throttled bool

	spare      [payloadClasses][]*message
	spareBytes int
}

func payloadClass(n int) int { return bits.Len(uint(max(n, 1)-1) >> minPayloadLog) }

func (m *message) footprint() int { return messageOverhead + cap(m.data) }

// newMessage returns a message with room for n bytes, in no list.
func (u *unexpected) newMessage(env *envelope, n int) *message {
	var m *message
	class := payloadClass(n)
	if last := len(u.spare[class]) - 1; last >= 0 {
		m, u.spare[class][last] = u.spare[class][last], nil
		u.spare[class] = u.spare[class][:last]
		u.spareBytes -= m.footprint()
	} else {
		m = &message{data: make([]byte, 1<<(class+minPayloadLog))}
		m.exact.owner = m
	}
	u.sequence++
	m.envelope, m.sequence, m.data = *env, u.sequence, m.data[:n]
	u.held += m.footprint()
	return m
}

// recycle takes back a message that is in no list.
func (u *unexpected) recycle(m *message) {
	u.held -= m.footprint()
	m.sequence, m.rendezvous, m.own = 0, false, nil
	if u.spareBytes < spareBytes {
		class := payloadClass(cap(m.data))
		u.spare[class] = append(u.spare[class], m)
		u.spareBytes += m.footprint()
	}
}

func (u *unexpected) add(m *message) {
	u.count++
	u.index.push(m.key, &m.exact)
	for f := form(1); f < forms; f++ {
		if u.indexed[f] {
			u.addAs(f, m)
		}
	}
}

func (u *unexpected) addAs(f form, m *message) {
	if m.wild == nil {
		m.wild = &[forms - 1]node[message]{{owner: m}, {owner: m}, {owner: m}}
	}
	u.index.push(m.in(f), &m.wild[f-1])
}

func (u *unexpected) remove(m *message) {
	u.count--
	u.index.remove(m.key, &m.exact)
	for f := form(1); f < forms; f++ {
		if u.indexed[f] {
			u.index.remove(m.in(f), &m.wild[f-1])
		}
	}
}

// find returns the oldest message that a receive with key k matches, or nil.
func (u *unexpected) find(k key) *message {
	if u.count == 0 {
		return nil
	}
	if f := k.form(); f != 0 && !u.indexed[f] {
		for _, m := range u.all() {
			u.addAs(f, m)
		}
		u.indexed[f] = true
	}
	return u.index.first(k)
}

// all returns the listed messages in their order of arrival.
func (u *unexpected) all() []*message {
	all := u.index.all()
	slices.SortFunc(all, func(a, b *message) int { return cmp.Compare(a.sequence, b.sequence) })
	return slices.Compact(all)
}

// keep lists a new message, and tells those who look for one.
func (e *Engine) keep(m *message) {
	u := &e.unexpected
	u.add(m)
	if !u.throttled && u.held >= throttleAt {
		e.throttle(true)
	}
	for i := range e.probers {
		e.loop.Signal(e.probers[i].waiter)
	}
}

// discard takes back a message that has been received or dropped.
func (e *Engine) discard(m *message) {
	u := &e.unexpected
	u.recycle(m)
	if u.throttled && u.held <= unthrottleAt {
		e.throttle(false)
	}
}

func (e *Engine) throttle(on bool) {
	e.unexpected.throttled = on
	e.shm.Throttle(on)
	if e.network != nil && e.failure == nil {
		e.network.Throttle(on)
	}
}
