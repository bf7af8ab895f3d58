package window

// FetchAdd adds to an integer of width bytes, and returns its old bits.
func (w *Window) FetchAdd(width int, delta uint64, rank, at int) (old uint64, err error) {
	p := w.near(rank)
	if p == nil || !p.holds(at, 1) || !p.tryBegin() {
		return w.fetch("FetchAdd", rank, at, request{verb: verbFetchAdd, a: delta})
	}
	if c := cellAt(p.from(at), width); width == 8 { // add is too long to be inlined
		old = c.addWide(delta)
	} else {
		old = c.add(delta)
	}
	p.end()
	return old, w.endFast("FetchAdd", rank)
}

// CompareAndSwap sets an integer of width bytes to next if it is old.
func (w *Window) CompareAndSwap(width int, old, next uint64, rank, at int) (bool, error) {
	p := w.near(rank)
	if p == nil || !p.holds(at, 1) || !p.tryBegin() {
		swapped, err := w.fetch("CompareAndSwap", rank, at, request{verb: verbSwap, a: old, b: next})
		return swapped != 0, err
	}
	swapped := cellAt(p.from(at), width).compareAndSwap(old, next)
	p.end()
	return swapped, w.endFast("CompareAndSwap", rank)
}

// fetch is the slow path of both: it applies r to one element.
func (w *Window) fetch(call string, rank, at int, r request) (value uint64, err error) {
	err = w.reach(call, rank, at, 1, func(s *state, p *part) (err error) {
		r.at = at * p.width
		if p.lane == nil {
			return s.atomically(p, func() { value = p.fetch(&r) })
		}
		value, err = s.call(rank, r, nil)
		return err
	})
	return value, err
}

// fetch applies a verbFetchAdd or a verbSwap to a near part, under an announcement.
func (p *part) fetch(r *request) uint64 {
	c := cellAt(p.mem[r.at:], p.width)
	switch {
	case r.verb == verbFetchAdd:
		return c.add(r.a)
	case c.compareAndSwap(r.a, r.b):
		return 1
	}
	return 0
}
