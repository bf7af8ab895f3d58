// Package list is a first-in, first-out list whose nodes lie inside what it
// holds, so that it never allocates.
package list

import "iter"

// A Node puts its Owner in one list at a time.
type Node[T any] struct {
	next, prev *Node[T]
	Owner      *T
}

// A List is a ring of nodes. They do not point back at it, so it may be moved.
type List[T any] struct{ head *Node[T] }

// Empty reports whether the list has no nodes.
func (l *List[T]) Empty() bool { return l.head == nil }

// First returns the oldest owner, or nil.
func (l *List[T]) First() *T {
	if l.head == nil {
		return nil
	}
	return l.head.Owner
}

// Last returns the newest owner, or nil.
func (l *List[T]) Last() *T {
	if l.head == nil {
		return nil
	}
	return l.head.prev.Owner
}

// Push adds a node that is in no list.
func (l *List[T]) Push(n *Node[T]) {
	if l.head == nil {
		n.next, n.prev, l.head = n, n, n
		return
	}
	n.next, n.prev = l.head, l.head.prev
	n.prev.next, l.head.prev = n, n
}

// Remove takes out one of the list's nodes.
func (l *List[T]) Remove(n *Node[T]) {
	if n.next == n {
		l.head = nil
		return
	}
	if l.head == n {
		l.head = n.next
	}
	n.prev.next, n.next.prev = n.next, n.prev
	n.next, n.prev = nil, nil
}

// All yields the owners, oldest first. The loop may remove the one that it has been given.
func (l *List[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for n, last := l.head, l.head == nil; !last; {
			next := n.next
			last = next == l.head
			if !yield(n.Owner) {
				return
			}
			n = next
		}
	}
}
