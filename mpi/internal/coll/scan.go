package coll

import "github.com/nempi/nempi/internal/scratch"

// chainPiece is what a rank of a chain passes on at a time: one eager message.
const chainPiece = 16 << 10

func scan[T any](r *round, dst, src []byte, op func(dst, src []T), exclusive bool) {
	// A chain needs a piece for every rank to keep them all busy.
	if len(src) >= r.size*max(chainPiece, r.elem.Size()) {
		scanByChain(r, dst, src, op, exclusive)
	} else {
		scanByDoubling(r, dst, src, op, exclusive)
	}
}

// scanByDoubling doubles, in each step, the run of ranks that a value covers.
// An exclusive scan first moves every operand up one rank.
func scanByDoubling[T any](r *round, dst, src []byte, op func(dst, src []T), exclusive bool) {
	if exclusive && r.me == 0 {
		r.send(src, r.orNobody(1))
		return
	}
	x, first := newReduction(r, dst, src, Everyone), 0
	if exclusive {
		x.borrow()
		x.exchange(x.spare, x.me-1, src, x.orNobody(x.me+1))
		x.value, x.work, x.spare, x.owned = x.spare, x.spare, x.work, true
		first = 1
	}
	for distance := 1; distance < x.size; distance *= 2 {
		if to := x.orNobody(x.me + distance); x.me-distance >= first {
			absorb(&x, op, x.me-distance, 0, len(src), x.value, to)
		} else {
			x.send(x.value, to)
		}
	}
	if x.err == nil {
		place(dst, x.value)
	}
	r.fail(x.end())
}

// scanByChain passes each piece from rank to rank, so that a rank sends every byte once.
func scanByChain[T any](r *round, dst, src []byte, op func(dst, src []T), exclusive bool) {
	r.useSecondTag()
	piece := max(chainPiece/r.elem.Size(), 1) * r.elem.Size()
	held := scratch.Get(2 * piece)
	defer held.Put()
	next := r.orNobody(r.me + 1)
	// The last piece is short, even if that makes it empty, so that ranks which
	// disagree on the length find out.
	for at := 0; at <= len(src) && r.err == nil; at += piece {
		n := min(piece, len(src)-at)
		own := src[at : at+n]
		through, below := own, held.Bytes[piece:][:n]
		if r.me > 0 {
			through = held.Bytes[:n]
			if r.receive(through, r.me-1); exclusive {
				copy(below, through)
			}
			apply(r, op, through, own)
		}
		switch r.send(through, next); {
		case r.err != nil:
		case !exclusive:
			place(dst[at:at+n], through)
		case r.me > 0:
			copy(dst[at:], below)
		}
	}
}
