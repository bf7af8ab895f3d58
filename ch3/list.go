package ch3

// A node puts its owner in one list at a time, without allocating.
type node[T any] struct {
	next, prev *node[T]
	owner      *T
}

// A list is a first-in, first-out ring of nodes. Nodes do not point back at
// it, so it may be moved.
type list[T any] struct{ head *node[T] }

func (l *list[T]) empty() bool { return l.head == nil }

// first returns the oldest owner, or nil.
func (l *list[T]) first() *T {
	if l.head == nil {
		return nil
	}
	return l.head.owner
}

// after returns the owner that follows n's, or nil.
func (l *list[T]) after(n *node[T]) *T {
	if n.next == l.head {
		return nil
	}
	return n.next.owner
}

func (l *list[T]) push(n *node[T]) {
	if l.head == nil {
		n.next, n.prev, l.head = n, n, n
		return
	}
	n.next, n.prev = l.head, l.head.prev
	n.prev.next, l.head.prev = n, n
}

func (l *list[T]) remove(n *node[T]) {
	switch {
	case n.next == n:
		l.head = nil
	case l.head == n:
		l.head = n.next
	}
	n.prev.next, n.next.prev = n.next, n.prev
	n.next, n.prev = nil, nil
}
