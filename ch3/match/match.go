// Package match pairs receives with messages, by MPI's rules: a message meets
// the oldest receive that it matches, and a receive the oldest message.
//
// Each side is a queue in two parts. New entries join a plain list, and in most
// programs the first of them is the one that the next search wants. Those that
// a search passes over move to a hash table, so that none is passed over twice.
// All in the table are older than all in the list, so a search looks there first.
package match

import (
	"cmp"
	"math"
	"slices"

	"github.com/nempi/nempi/internal/list"
)

// The wildcards, with the values that package mpi gives them.
const (
	AnySource = -2
	AnyTag    = -4
)

// A Key is what a message is matched by. In a receive's key, the source and
// the tag may be wildcards.
type Key struct {
	Context     uint64
	Source, Tag int32
}

// Matches reports whether a receive with key k matches a message.
func (k Key) Matches(message Key) bool {
	return k.Context == message.Context &&
		(k.Source == message.Source || k.Source == AnySource) && (k.Tag == message.Tag || k.Tag == AnyTag)
}

// A form says which parts of a key are wildcards.
type form uint8

const (
	anySource form = 1 << iota
	anyTag
	forms = 4
)

func (k Key) form() (f form) {
	if k.Source == AnySource {
		f |= anySource
	}
	if k.Tag == AnyTag {
		f |= anyTag
	}
	return f
}

// in returns the key of the given form that matches k.
func (k Key) in(f form) Key {
	if f&anySource != 0 {
		k.Source = AnySource
	}
	if f&anyTag != 0 {
		k.Tag = AnyTag
	}
	return k
}

// An Entry is a receive or a message, and its place in one queue at a time.
type Entry[T any] struct {
	Key   Key
	Value T

	node  list.Node[Entry[T]]
	order uint64                          // its place among those in the table; else inList or claimed
	wild  *[forms - 1]list.Node[Entry[T]] // for a message that is in the table under wildcards too
}

const inList, claimed = 0, math.MaxUint64

// A queue is what both sides have in common.
type queue[T any] struct {
	list   list.List[Entry[T]]
	table  index[Entry[T]]
	tabled uint64 // how many have ever moved to the table
}

// Empty reports whether there is nothing to find.
func (q *queue[T]) Empty() bool { return q.list.Empty() && q.table.used == 0 }

// Add makes e the newest entry.
func (q *queue[T]) Add(e *Entry[T]) {
	e.node.Owner, e.order = e, inList
	q.list.Push(&e.node)
}

func (q *queue[T]) moveToTable(e *Entry[T]) {
	q.list.Remove(&e.node)
	q.tabled++
	e.order = q.tabled
	q.table.push(e.Key, &e.node)
}

// All returns the entries, oldest first.
func (q *queue[T]) All() []*Entry[T] { return slices.AppendSeq(q.allInTable(), q.list.All()) }

func (q *queue[T]) allInTable() []*Entry[T] {
	all := q.table.all()
	slices.SortFunc(all, func(a, b *Entry[T]) int { return cmp.Compare(a.order, b.order) })
	return slices.Compact(all)
}

// Receives wait for their messages. The table has each under its own key,
// wildcards and all, so a message compares the oldest of at most four lists.
type Receives[T any] struct {
	queue[T]
	byForm [forms]int // in the table
}

// Find returns the oldest receive that a message with key k matches, or nil.
func (r *Receives[T]) Find(k Key) (oldest *Entry[T]) {
	for f := form(0); f < forms && r.table.used > 0; f++ {
		if r.byForm[f] == 0 {
			continue
		}
		if e := r.table.first(k.in(f)); e != nil && (oldest == nil || e.order < oldest.order) {
			oldest = e
		}
	}
	if oldest != nil {
		return oldest
	}
	for e := r.list.First(); e != nil; e = r.list.First() {
		if e.Key.Matches(k) {
			return e
		}
		r.moveToTable(e)
		r.byForm[e.Key.form()]++
	}
	return nil
}

// Take is Find and Remove.
func (r *Receives[T]) Take(k Key) *Entry[T] {
	if e := r.list.First(); e != nil && r.table.used == 0 && e.Key.Matches(k) {
		r.list.Remove(&e.node)
		return e
	}
	e := r.Find(k)
	if e != nil {
		r.Remove(e)
	}
	return e
}

// Remove takes out one of the receives.
func (r *Receives[T]) Remove(e *Entry[T]) {
	if e.order == inList {
		r.list.Remove(&e.node)
		return
	}
	r.table.remove(e.Key, &e.node)
	r.byForm[e.Key.form()]--
}

// Messages wait for their receives. The table has each under its own key, and in
// each wildcard form that has ever been sought there, so a receive reads the head of one list.
type Messages[T any] struct {
	queue[T]
	sought  [forms]bool
	claimed list.List[Entry[T]]
}

// Find returns the oldest message that a receive with key k matches, or nil.
func (m *Messages[T]) Find(k Key) *Entry[T] {
	if m.table.used > 0 {
		m.seek(k.form())
		if e := m.table.first(k); e != nil {
			return e
		}
	}
	for e := m.list.First(); e != nil; e = m.list.First() {
		if k.Matches(e.Key) {
			return e
		}
		m.moveToTable(e)
		for f := form(1); f < forms; f++ {
			if m.sought[f] {
				m.addAs(f, e)
			}
		}
	}
	return nil
}

func (m *Messages[T]) seek(f form) {
	if f == 0 || m.sought[f] {
		return
	}
	m.sought[f] = true
	for _, e := range m.allInTable() {
		m.addAs(f, e)
	}
}

func (m *Messages[T]) addAs(f form, e *Entry[T]) {
	if e.wild == nil {
		e.wild = &[forms - 1]list.Node[Entry[T]]{{Owner: e}, {Owner: e}, {Owner: e}}
	}
	m.table.push(e.Key.in(f), &e.wild[f-1])
}

// Remove takes out one of the messages, claimed or not.
func (m *Messages[T]) Remove(e *Entry[T]) {
	switch e.order {
	case inList:
		m.list.Remove(&e.node)
	case claimed:
		m.claimed.Remove(&e.node)
	default:
		m.table.remove(e.Key, &e.node)
		for f := form(1); f < forms; f++ {
			if m.sought[f] {
				m.table.remove(e.Key.in(f), &e.wild[f-1])
			}
		}
	}
}

// Claim keeps a message that has been found from being found again.
func (m *Messages[T]) Claim(e *Entry[T]) {
	m.Remove(e)
	e.order = claimed
	m.claimed.Push(&e.node)
}

// Claimed reports whether a message has been claimed.
func (e *Entry[T]) Claimed() bool { return e.order == claimed }

// AllClaimed returns the claimed messages, which All leaves out.
func (m *Messages[T]) AllClaimed() []*Entry[T] { return slices.Collect(m.claimed.All()) }
