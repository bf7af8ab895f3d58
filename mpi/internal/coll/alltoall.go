package coll

import "github.com/nempi/nempi/internal/scratch"

const (
	// relayBlock is the longest block for which copying it log(size)/2 times
	// costs less than a message of its own.
	relayBlock = 256

	// relaySize is the least size at which direct messages take a second window.
	relaySize = window + 2
)

func (r *round) alltoall(dst, src *Parts) {
	if src.Offsets == nil && src.Block <= relayBlock && r.size >= relaySize {
		r.alltoallByRelay(dst, src)
	} else {
		r.alltoallDirectly(dst, src)
	}
}

// alltoallDirectly goes by distance, so that no rank is everyone's target at once.
func (r *round) alltoallDirectly(dst, src *Parts) {
	var b batch
	r.withOthers(&b, func(distance int) {
		from, to := r.wrap(r.me-distance), r.wrap(r.me+distance)
		b.receive(r, dst.Part(from), from)
		b.send(r, src.Part(to), to)
	})
	place(dst.Part(r.me), src.Part(r.me))
	b.finish(r)
}

// alltoallByRelay is Bruck's algorithm: a block makes one hop for each bit of
// the distance that it has to go. The block that is going distance d waits in
// the part of dst where the one that has come that far belongs.
func (r *round) alltoallByRelay(dst, src *Parts) {
	r.useSecondTag()
	for d := range r.size {
		copy(dst.Part(r.wrap(r.me-d)), src.Part(r.wrap(r.me+d)))
	}
	held := scratch.Get(len(src.Mem))
	defer held.Put()
	for hop := 1; hop < r.size; hop *= 2 {
		n := 0
		for d := hop; d < r.size; d = (d + 1) | hop {
			n += copy(held.Bytes[n:], dst.Part(r.wrap(r.me-d)))
		}
		in := held.Bytes[n : 2*n] // at most half of the distances have any one bit
		if r.exchange(in, r.wrap(r.me-hop), held.Bytes[:n], r.wrap(r.me+hop)); r.err != nil {
			return
		}
		for d := hop; d < r.size; d = (d + 1) | hop {
			in = in[copy(dst.Part(r.wrap(r.me-d)), in):]
		}
	}
}
