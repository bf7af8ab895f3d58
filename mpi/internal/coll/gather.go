package coll

import "github.com/nempi/nempi/mpi/internal/spec"

const (
	// treeBlock is the longest block that inner ranks of a tree relay. Longer
	// ones cost more to copy than a message does, and would need much scratch.
	treeBlock = 1 << 10

	// treeSize is the least size at which a tree spares the root enough messages
	// to repay its depth.
	treeSize = 9
)

func (r *round) byTree(block int) bool { return block <= treeBlock && r.size >= treeSize }

// whole returns mem as a buffer that is not divided.
func (r *round) whole(mem []byte) *spec.Parts {
	return &spec.Parts{Mem: mem, Elem: r.elem, Block: len(mem)}
}

func (r *round) gather(dst, src *spec.Parts, root int) {
	switch block := len(src.Mem); {
	case r.hosts != nil && block <= leaderBlock:
		r.gatherByHosts(dst.Mem, src.Mem, root)
	case r.byTree(block):
		r.gatherByTree(dst.Mem, src.Mem, root, func(int) int { return block })
	default:
		r.moveDirectly(spec.Gather, dst, src, root, 0)
	}
}

func (r *round) scatter(dst, src *spec.Parts, root int) {
	switch block := len(dst.Mem); {
	case r.hosts != nil && block <= leaderBlock:
		r.scatterByHosts(dst.Mem, src.Mem, root)
	case r.byTree(block):
		r.scatterByTree(dst.Mem, src.Mem, root, func(int) int { return block })
	default:
		r.moveDirectly(spec.Scatter, dst, src, root, 0)
	}
}

// below returns room for the parts of this rank's subtree, its own first. Before countFrom, number i had size(i) bytes.
func (r *round) below(size func(i int) int) spec.Parts {
	_, _, end := r.subtree()
	offsets := r.offsets(end-r.me, func(i int) int { return size(r.wrap(r.origin + r.me + i)) })
	return spec.Parts{Mem: r.borrow(offsets[end-r.me]), Offsets: offsets}
}

func (r *round) gatherByTree(dst, src []byte, root int, size func(i int) int) {
	tree := r.countFrom(root)
	tree.useSecondTag()
	parent, reach, end := tree.subtree()
	below := tree.below(size)
	tree.copy(below.Mem, src)
	for child := 1; child < reach && tree.me+child < end; child *= 2 {
		tree.startReceive(r.dense(below.Span(child, min(2*child, end-tree.me))), tree.me+child)
	}
	tree.join()
	tree.send(below.Mem, parent)
	if r.me == root {
		r.rotate(dst, below.Mem, below.Offset(r.size-root))
	}
}

func (r *round) scatterByTree(dst, src []byte, root int, size func(i int) int) {
	tree := r.countFrom(root)
	tree.useSecondTag()
	below := tree.below(size)
	if r.me != root {
		tree.scatterDown(&below, tree.me)
		r.copy(dst, below.Part(0))
		return
	}
	own := len(src) - below.Offset(r.size-root)
	r.rotate(below.Mem, src, own)
	tree.scatterDown(&below, 0)
	r.copy(dst, src[own:][:len(dst)])
}

// rotate copies src to dst, starting from byte at and wrapping round.
func (r *round) rotate(dst, src []byte, at int) {
	r.copy(dst, src[at:])
	r.copy(dst[len(src)-at:], src[:at])
}

// scatterDown gives each rank the parts of its subtree. parts starts with that of number first.
func (r *round) scatterDown(parts *spec.Parts, first int) {
	parent, reach, end := r.subtree()
	r.receive(parts.Span(r.me-first, end-first), parent)
	for reach /= 2; reach > 0; reach /= 2 {
		if child := r.me + reach; child < end {
			r.send(parts.Span(child-first, end-first), child)
			end = child
		}
	}
}
