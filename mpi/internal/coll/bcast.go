package coll

import (
	"math/bits"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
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
	for distance := 1; distance < r.size; distance *= 2 {
		r.exchange(nil, r.wrap(r.me-distance), nil, r.wrap(r.me+distance))
	}
}

// subtree places this rank in the binomial tree under number 0. Its descendants
// are the numbers after it, up to end. Its children are at the powers of two
// below reach, as far as those are before end.
func (r *round) subtree() (parent, reach, end int) {
	if r.me == 0 {
		return nobody, 1 << bits.Len(uint(r.size-1)), r.size
	}
	reach = r.me & -r.me
	return r.me - reach, reach, min(r.me+reach, r.size)
}

func (r *round) bcast(buf []byte, root int) error {
	if r.group != nil {
		return r.group.Bcast(buf, r.elem, root)
	}
	if r.hosts != nil {
		return r.bcastByHosts(buf, root)
	}
	r.countFrom(root)
	if len(buf) >= splitBcastBytes && r.size >= splitBcastSize {
		r.bcastInParts(buf)
	} else {
		r.bcastByTree(buf)
	}
	return r.err
}

// bcastGapped packs at the root and unpacks elsewhere, so that the other ranks
// may have other layouts, or plain slices.
func (r *round) bcastGapped(buf *layout.Buffer, root int) error {
	packed := scratch.Get(buf.Size())
	defer packed.Put()
	isRoot := r.me == root
	if isRoot {
		buf.Pack(packed.Bytes, 0)
	}
	err := r.bcast(packed.Bytes, root)
	if err == nil && !isRoot {
		buf.Unpack(packed.Bytes, 0)
	}
	return err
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
	elem := r.elem
	r.elem = layout.Byte
	held := scratch.Get(layout.For[heading]().Size())
	defer held.Put()
	h := &layout.Elements[heading](held.Bytes)[0]
	*h = heading{len(buf), elem.Sig()}
	r.bcastByTree(held.Bytes)
	if h.bytes != len(buf) {
		r.fail(errDisagree(r.rank(0)))
	} else if !elem.Accepts(h.sig, len(buf)) {
		r.fail(errs.New(errs.TypeMismatch, "rank %d passed %v, and this rank %s", r.rank(0), h.sig, elem.Name()))
	}
	parts := Parts{Mem: buf, Block: (len(buf) + r.size - 1) / r.size}
	r.scatterDown(&parts, 0)
	r.allgatherByDoubling(&parts, 0)
}
