package coll

import (
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/spec"
	"github.com/nempi/nempi/mpi/internal/task"
)

const (
	// splitBcastBytes is the length from which a tree's log(size) copies of the
	// data cost more than the extra steps of sending it in parts.
	splitBcastBytes = 128 << 10

	// splitBcastSize is the least size at which the root sends less that way.
	splitBcastSize = 5
)

// barrier signals at doubling distances, so that everyone hears from everyone.
func (r *round) barrier() {
	if r.hosts != nil {
		r.barrierByHosts()
		return
	}
	for distance := 1; distance < r.size; distance *= 2 {
		r.exchange(nil, r.wrap(r.me-distance), nil, r.wrap(r.me+distance))
	}
}

// bcastBuffer sends a view with gaps through a packed copy, so that the other
// ranks may have other layouts, or plain slices. One message alone needs none.
func (r *round) bcastBuffer(buf layout.Buffer, root int) {
	r.elem = buf.Item()
	mem, dense := buf.Contiguous()
	switch {
	case dense:
		r.bcast(mem, root)
	case r.size == 2 && r.me == root:
		r.startSend(buf, 1-root)
	case r.size == 2:
		r.startReceive(buf, root)
	case r.me == root:
		mem = r.borrow(buf.Size())
		r.copyBuffer(r.dense(mem), buf)
		r.bcast(mem, root)
	default:
		mem = r.borrow(buf.Size())
		r.bcast(mem, root)
		r.copyBuffer(buf, r.dense(mem))
	}
}

func (r *round) bcast(buf []byte, root int) {
	switch tree := r.countFrom(root); {
	case r.hosts != nil:
		r.bcastByHosts(buf, root)
	case len(buf) >= splitBcastBytes && r.size >= splitBcastSize:
		tree.bcastInParts(buf)
	default:
		tree.bcastByTree(buf)
	}
}

func (r *round) bcastByTree(buf []byte) {
	parent, reach, _ := r.subtree()
	r.receive(buf, parent)
	for reach /= 2; reach > 0; reach /= 2 {
		r.send(buf, r.orNobody(r.me+reach))
	}
}

// A heading is what the root says of data that it sends in parts.
type heading struct {
	bytes int
	sig   layout.Sig
}

// bcastInParts scatters buf and gathers it everywhere. Ranks may differ in their
// element, so the parts are plain bytes, and a heading carries the kinds.
func (r *round) bcastInParts(buf []byte) {
	r.useSecondTag()
	raw, mem := *r, r.borrow(layout.Elem[heading]().Size())
	raw.elem = layout.Byte
	layout.Elements[heading](mem)[0] = heading{len(buf), r.elem.Sig()}
	raw.bcastByTree(mem)
	r.then(checkHeading, mem, r.rank(0)).src = r.dense(buf)
	parts := spec.Parts{Mem: buf, Block: (len(buf) + r.size - 1) / r.size}
	raw.scatterDown(&parts, 0)
	raw.allgatherByDoubling(&parts, 0)
}

// checkHeading compares the heading in s.dst, which came from s.rank, with the buffer in s.src.
func checkHeading(x *Run, s *step) {
	h := layout.Elements[heading](s.dst.Span())[0]
	if h.bytes != s.src.Size() {
		x.task.Fail(task.Disagreement(s.rank))
	}
	x.task.Fail(spec.Match(s.rank, h.sig, s.src.Item(), h.bytes))
}
