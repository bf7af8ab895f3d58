//go:build libmpi

package libmpi

// This file turns objects into handles, and back.

// #include "backend.h"
import "C"

import (
	"sync"
	"sync/atomic"
)

// The handle of an object that the program has made is
//
//	bits 0-21   its index in its table
//	bits 22-25  its generation, which tells it from the last few that had that index
//	bits 26-29  its kind, as in that kind's null handle
//	bits 30-31  set, as they are in no predefined handle
const (
	indexBits      = 22
	indexMask      = 1<<indexBits - 1
	generationMask = 0xf << indexBits
	madeBits       = -1 << 30

	pageSize = 1 << 10
)

// A table holds the objects of one kind. It is read without its lock.
type table[T any] struct {
	kind  string // the standard's name for the handle
	null  handle
	class int // of the error for a bad handle

	pages [(indexMask + 1) / pageSize]atomic.Pointer[[pageSize]entry[T]]

	mu   sync.Mutex
	free []handle // the latest handle of each index that is not in use
	used int      // the indices from here on never have been
}

type entry[T any] struct {
	handle atomic.Int32 // 0 while it is free; its store publishes value
	value  T
}

// entry returns nil for an index that has never been in use.
func (t *table[T]) entry(h handle) *entry[T] {
	if page := t.pages[h&indexMask/pageSize].Load(); page != nil {
		return &page[h&(pageSize-1)]
	}
	return nil
}

// find returns the place of a handle's object, or nil.
func (t *table[T]) find(h handle) *T {
	if e := t.entry(h); e != nil && h != 0 && e.handle.Load() == int32(h) {
		return &e.value
	}
	return nil
}

// get is find that fails for a bad handle.
func (t *table[T]) get(h handle) *T {
	value := t.find(h)
	switch {
	case value != nil:
	case h == t.null:
		fail(t.class, "the %s is the null handle", t.kind)
	default:
		fail(t.class, "the %s %#x has been freed, or never was one", t.kind, uint32(h))
	}
	return value
}

func (t *table[T]) add(value T) handle {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.addLocked(&value)
}

func (t *table[T]) addLocked(value *T) (h handle) {
	switch last := len(t.free) - 1; {
	case last >= 0:
		h, t.free = t.free[last], t.free[:last]
		h = h&^generationMask | (h+1<<indexBits)&generationMask
	case t.used > indexMask:
		fail(C.MPI_ERR_NO_MEM, "there are %d of %s, which is the limit; free those that are no longer needed", t.used, t.kind)
	default:
		h = madeBits | t.null | handle(t.used)
		if t.entry(h) == nil {
			t.pages[t.used/pageSize].Store(new([pageSize]entry[T]))
		}
		t.used++
	}
	e := t.entry(h)
	e.value = *value
	e.handle.Store(int32(h))
	return h
}

func (t *table[T]) remove(h handle) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.removeLocked(h)
}

func (t *table[T]) removeLocked(h handle) {
	var zero T
	*t.get(h) = zero
	t.entry(h).handle.Store(0)
	t.free = append(t.free, h)
}

// take removes the object whose handle the program points to, and makes that null.
func (t *table[T]) take(h ints) {
	t.remove(h.handle())
	h.setHandle(t.null)
}

// counted is part of an object that the library hands out again after the program has made
// it, as MPI_Comm_get_errhandler does. Its handle lasts until it has been freed as many times.
// The table's lock guards it, but whoever has a reference may read the handle.
type counted struct {
	handle     handle
	references int
	predefined bool
}

// hold returns the handle of value, whose part c is, with one more reference.
func (t *table[T]) hold(c *counted, value T) handle {
	if c.predefined {
		return c.handle
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.references == 0 {
		c.handle = t.addLocked(&value)
	}
	c.references++
	return c.handle
}

// release drops a reference. Before the last one goes it calls last, unless that is nil.
func (t *table[T]) release(c *counted, last func()) {
	if c.predefined {
		return
	}
	t.mu.Lock()
	isLast := c.references == 1
	if !isLast {
		c.references--
	}
	t.mu.Unlock()
	if !isLast {
		return
	}
	if last != nil {
		last()
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	c.references--
	if c.references == 0 {
		t.removeLocked(c.handle)
	}
}

// named is the part of an object that has a name.
type named struct{ name atomic.Pointer[string] }

func (n *named) setName(name string) { n.name.Store(&name) }

func (n *named) putName(dst *C.char, length ints) {
	name := ""
	if stored := n.name.Load(); stored != nil {
		name = *stored
	}
	length.put(putText(dst, C.MPI_MAX_OBJECT_NAME, name))
}
