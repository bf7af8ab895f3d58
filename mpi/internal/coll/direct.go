package coll

import "github.com/nempi/nempi/mpi/internal/spec"

// window is how many peers a rank has transfers with at once. It hides their
// latency, and bounds the requests and unexpected messages.
const window = 16

// moveDirectly is a Gather, a Scatter or an Alltoall in which each part goes as a
// message of its own. It leaves out those that are shorter than least. It goes by
// distance, so that no rank is everyone's target at once.
func (r *round) moveDirectly(kind spec.Kind, dst, src *spec.Parts, root, least int) {
	before := len(r.run.steps)
	send := func(part, to int) {
		if src.Size(part) >= least {
			r.startSend(src.Buffer(part), to)
		}
	}
	receive := func(part, from int) {
		if dst.Size(part) >= least {
			r.startReceive(dst.Buffer(part), from)
		}
	}
	join := func() {
		if len(r.run.steps) > before {
			r.join()
			before = len(r.run.steps)
		}
	}
	ownDst, ownSrc := r.me, r.me
	switch {
	case kind == spec.Gather && r.me != root:
		send(0, root)
		join()
		return
	case kind == spec.Scatter && r.me != root:
		receive(0, root)
		join()
		return
	case kind == spec.Gather:
		ownSrc = 0
	case kind == spec.Scatter:
		ownDst = 0
	}
	for distance := 1; distance < r.size; distance++ {
		if from := r.wrap(r.me - distance); kind != spec.Scatter {
			receive(from, from)
		}
		if to := r.wrap(r.me + distance); kind != spec.Gather {
			send(to, to)
		}
		if distance%window == 0 {
			join()
		}
	}
	if src.Size(ownSrc) >= least {
		r.copyBuffer(dst.Buffer(ownDst), src.Buffer(ownSrc))
	}
	join()
}
