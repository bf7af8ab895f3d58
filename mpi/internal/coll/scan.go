package coll

import "github.com/nempi/nempi/mpi/internal/spec"

// plannedPieces is how many pieces of a chain are written down at a time, which bounds its steps.
const plannedPieces = 64

func (r *round) scan(c *spec.Call) {
	if c.ScansByChain(r.size) {
		r.scanByChain(c, r.borrow(2*c.ChainPiece()), 0)
	} else {
		r.scanByDoubling(c.Dst.Mem, c.Src.Mem, c.Kind == spec.Exscan)
	}
}

// scanByDoubling doubles, in each step, the run of ranks that a value covers.
// An exclusive scan first moves every operand up one rank.
func (r *round) scanByDoubling(dst, src []byte, exclusive bool) {
	if exclusive && r.me == 0 {
		r.send(src, r.orNobody(1))
		return
	}
	x, first := newReduction(r, dst, src, spec.Everyone), 0
	if exclusive {
		x.makeRoom()
		x.exchange(x.spare, x.me-1, src, x.orNobody(x.me+1))
		x.value, x.work, x.spare, x.owned = x.spare, x.spare, x.work, true
		first = 1
	}
	for distance := 1; distance < x.size; distance *= 2 {
		if to := x.orNobody(x.me + distance); x.me-distance >= first {
			x.absorb(x.me-distance, 0, len(src), x.value, to)
		} else {
			x.send(x.value, to)
		}
	}
	x.copy(dst, x.value)
}

// scanByChain passes each piece from rank to rank, so that a rank sends every byte
// once. It starts at byte at, and has room for two pieces.
func (r *round) scanByChain(c *spec.Call, room []byte, at int) {
	r.useSecondTag()
	dst, src, piece, exclusive := c.Dst.Mem, c.Src.Mem, c.ChainPiece(), c.Kind == spec.Exscan
	// The last piece is short, even if that makes it empty, so that ranks which
	// disagree on the length find out.
	for end := at + plannedPieces*piece; at <= len(src); at += piece {
		if at == end {
			r.then(continueChain, room, at)
			return
		}
		n := min(piece, len(src)-at)
		own := src[at : at+n]
		through, below := own, room[piece:][:n]
		if r.me > 0 {
			through = room[:n]
			r.receive(through, r.me-1)
			if exclusive {
				r.copy(below, through)
			}
			r.combine(through, own)
		}
		r.send(through, r.orNobody(r.me+1))
		if !exclusive {
			r.copy(dst[at:], through)
		} else if r.me > 0 {
			r.copy(dst[at:], below)
		}
	}
}

func continueChain(x *Run, s *step) {
	r, room, at := x.round(), s.dst.Span(), s.rank
	x.forgetSteps()
	r.scanByChain(&x.Call, room, at)
}
