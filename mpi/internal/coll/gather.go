package coll

import "github.com/nempi/nempi/internal/scratch"

const (
	// treeBlock is the longest block that inner ranks of a tree relay. Longer
	// ones cost more to copy than a message does, and would need much scratch.
	treeBlock = 1 << 10

	// treeSize is the least size at which a tree spares the root enough messages
	// to repay its depth.
	treeSize = 9
)

// byTree chooses for Gather and Scatter. Only the root knows varied lengths.
func (r *round) byTree(call *Call, block int) bool {
	return !call.Varied && block <= treeBlock && r.size >= treeSize
}

func (r *round) gather(call *Call) {
	if r.byTree(call, len(call.Src.Mem)) {
		r.gatherByTree(call.Dst.Mem, call.Src.Mem, call.Root)
	} else {
		r.gatherDirectly(&call.Dst, call.Src.Mem, call.Root)
	}
}

func (r *round) scatter(call *Call) {
	if r.byTree(call, len(call.Dst.Mem)) {
		r.scatterByTree(call.Dst.Mem, call.Src.Mem, call.Root)
	} else {
		r.scatterDirectly(call.Dst.Mem, &call.Src, call.Root)
	}
}

// withOthers calls start for every other rank, a window at a time.
func (r *round) withOthers(b *batch, start func(distance int)) {
	for distance := 1; distance < r.size; distance++ {
		if start(distance); distance%window == 0 {
			b.finish(r)
		}
	}
}

func (r *round) gatherDirectly(dst *Parts, src []byte, root int) {
	if r.me != root {
		r.send(src, root)
		return
	}
	var b batch
	r.withOthers(&b, func(distance int) {
		from := r.wrap(root + distance)
		b.receive(r, dst.Part(from), from)
	})
	place(dst.Part(root), src)
	b.finish(r)
}

func (r *round) scatterDirectly(dst []byte, src *Parts, root int) {
	if r.me != root {
		r.receive(dst, root)
		return
	}
	var b batch
	r.withOthers(&b, func(distance int) {
		to := r.wrap(root + distance)
		b.send(r, src.Part(to), to)
	})
	place(dst, src.Part(root))
	b.finish(r)
}

// rotate copies src to dst, starting from byte at and wrapping round.
func rotate(dst, src []byte, at int) { copy(dst[copy(dst, src[at:]):], src[:at]) }

func (r *round) gatherByTree(dst, src []byte, root int) {
	r.useSecondTag()
	r.countFrom(root)
	parent, reach, end := r.subtree()
	held := scratch.Get((end - r.me) * len(src))
	defer held.Put()
	below := Parts{Mem: held.Bytes, Block: len(src)}
	copy(below.Mem, src)
	for child := 1; child < reach && r.me+child < end; child *= 2 {
		r.receive(below.span(child, 2*child), r.me+child)
	}
	r.send(below.Mem, parent)
	if r.me == 0 && r.err == nil {
		rotate(dst, below.Mem, (r.size-root)*len(src))
	}
}

func (r *round) scatterByTree(dst, src []byte, root int) {
	r.useSecondTag()
	r.countFrom(root)
	_, _, end := r.subtree()
	held := scratch.Get((end - r.me) * len(dst))
	defer held.Put()
	below := Parts{Mem: held.Bytes, Block: len(dst)}
	if r.me == 0 {
		rotate(below.Mem, src, root*len(dst))
	}
	switch r.scatterDown(&below, r.me); {
	case r.me == 0:
		place(dst, src[root*len(dst):][:len(dst)])
	case r.err == nil:
		copy(dst, below.Mem)
	}
}

// scatterDown gives each rank the parts of its subtree. parts starts with that of number first.
func (r *round) scatterDown(parts *Parts, first int) {
	parent, reach, end := r.subtree()
	r.receive(parts.span(r.me-first, end-first), parent)
	for reach /= 2; reach > 0; reach /= 2 {
		if child := r.me + reach; child < end {
			r.send(parts.span(child-first, end-first), child)
			end = child
		}
	}
}
