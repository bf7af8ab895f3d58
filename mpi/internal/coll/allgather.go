package coll

// ringBlock is the length from which a block's copy hides a step's latency. A
// ring then moves no more bytes than doubling, and passes on only the block
// that has just come, which is still in the cache.
const ringBlock = 64 << 10

func (r *round) allgather(dst *Parts, src []byte) {
	place(dst.Part(r.me), src)
	// With varied parts, each step of a ring would take as long as the longest.
	if dst.Offsets == nil && dst.Block >= ringBlock {
		r.allgatherByRing(dst)
	} else {
		r.allgatherByDoubling(dst, nobody)
	}
}

func (r *round) allgatherByRing(parts *Parts) {
	r.useSecondTag()
	for step := range r.size - 1 {
		r.exchange(parts.Part(r.wrap(r.me-step-1)), r.wrap(r.me-1), parts.Part(r.wrap(r.me-step)), r.wrap(r.me+1))
	}
}

// allgatherByDoubling doubles, in each step, the run of parts that a rank holds
// from its own on. A run that wraps round goes as two messages, so nothing needs
// rotating. The rank numbered full, unless that is nobody, has every part
// already, and its memory is only read.
func (r *round) allgatherByDoubling(parts *Parts, full int) {
	for held := 1; held < r.size; held *= 2 {
		n, first := min(held, r.size-held), r.wrap(r.me+held)
		from, to := first, r.wrap(r.me-held)
		if r.me == full {
			from = nobody
		} else if to == full {
			to = nobody
		}
		head := r.startSend(parts.span(r.me, min(r.me+n, r.size)), to)
		tailTo := to
		if r.me+n <= r.size {
			tailTo = nobody
		}
		tail := r.startSend(parts.span(0, max(r.me+n-r.size, 0)), tailTo)
		r.receive(parts.span(first, min(first+n, r.size)), from)
		if first+n > r.size {
			r.receive(parts.span(0, first+n-r.size), from)
		}
		r.finishSend(head)
		r.finishSend(tail)
	}
}
