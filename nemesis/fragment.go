package nemesis

import "slices"

// Senders that are stopped while they fill cells can hold every cell of a size.
// A packet that meets such a queue is kept by its sender, and goes in fragments:
// in smaller cells, or at worst in the one that only that sender uses.

// A split is a packet that is on its way in fragments.
type split struct {
	header Header
	rest   []byte // what has yet to leave
}

// sendFragments sends what there is room for of the route's split packet, and
// reports whether any left.
func (s *Shm) sendFragments(r *route) (moved bool) {
	for r.split != nil {
		index, ok := r.queue.takeAny(len(r.split.rest), s.local)
		if !ok {
			s.askForRoom(r)
			if index, ok = r.queue.takeAny(len(r.split.rest), s.local); !ok {
				return moved
			}
		}
		rest := r.split.rest[copy(r.queue.payload(index), r.split.rest):]
		c := r.queue.cell(index)
		c.header, c.rest, r.split.rest = r.split.header, uint16(len(rest)), rest
		s.push(r, index)
		moved = true
		if len(rest) == 0 {
			r.split = nil
		}
	}
	return moved
}

func (s *Shm) sendAllFragments() (moved bool) {
	s.splitting = slices.DeleteFunc(s.splitting, func(r *route) bool {
		moved = s.sendFragments(r) || moved
		return r.split == nil
	})
	return moved
}

// join takes a cell's payload, and returns the packet's if that is now whole.
func (r *route) join(c *cell, payload []byte) (whole []byte, ok bool) {
	if c.rest == 0 && r.joined == nil {
		return payload, true
	}
	r.joined = append(r.joined, payload...)
	if c.rest > 0 {
		return nil, false
	}
	whole, r.joined = r.joined, nil
	return whole, true
}
