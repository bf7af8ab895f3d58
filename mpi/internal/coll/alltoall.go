package coll

import "github.com/nempi/nempi/mpi/internal/spec"

const (
	// relayBlock is the longest block for which copying it log(size)/2 times
	// costs less than a message of its own.
	relayBlock = 256

	// relaySize is the least size at which direct messages take a second window.
	relaySize = window + 2
)

func (r *round) alltoall(dst, src *spec.Parts) {
	switch {
	case r.hosts != nil && r.leadersRepay(src.Block):
		r.alltoallByHosts(dst.Mem, src.Mem)
	case src.Block <= relayBlock && r.size >= relaySize:
		r.alltoallByRelay(dst, src)
	default:
		r.moveDirectly(spec.Alltoall, dst, src, spec.Everyone, 0)
	}
}

// alltoallByRelay is Bruck's algorithm: a block makes one hop for each bit of the
// distance that it has to go. Block d of waiting is the one that goes distance d.
func (r *round) alltoallByRelay(dst, src *spec.Parts) {
	r.useSecondTag()
	block := src.Block
	waiting, packed := r.borrow(len(src.Mem)), r.borrow(len(src.Mem))
	r.rotate(waiting, src.Mem, r.me*block)
	for hop := 1; hop < r.size; hop *= 2 {
		// The distances with this bit are runs of hop, of which the last may be cut short.
		run, runs := hop*block, r.size/(2*hop)
		whole, rest := r.strided(waiting[run:], runs, run, 2*run), waiting[min((2*runs+1)*run, len(waiting)):]
		n := whole.Size() + len(rest)
		out, in := packed[:n], packed[n:2*n] // at most half of the distances have any one bit
		r.copyBuffer(r.dense(out[:whole.Size()]), whole)
		r.copy(out[whole.Size():], rest)
		r.exchange(in, r.wrap(r.me-hop), out, r.wrap(r.me+hop))
		r.copyBuffer(whole, r.dense(in[:whole.Size()]))
		r.copy(rest, in[whole.Size():])
	}
	for d := range r.size {
		r.copy(dst.Part(r.wrap(r.me-d)), waiting[d*block:][:block])
	}
}
