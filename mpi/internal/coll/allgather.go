package coll

import (
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// ringBlock is the length from which a block's copy hides a step's latency. A
// ring then moves no more bytes than doubling, and passes on only the block
// that has just come, which is still in the cache.
const ringBlock = 64 << 10

func (r *round) allgather(dst, src *spec.Parts) {
	switch {
	case len(dst.Views) > 0:
		r.allgatherViews(dst.Views, src.Buffer(0))
	case r.hosts != nil:
		r.allgatherByHosts(dst, src.Mem)
	case len(dst.Offsets) == 0 && dst.Block >= ringBlock: // with varied parts, each step would take as long as the longest
		r.allgatherByRing(dst, src.Mem)
	default:
		r.copy(dst.Part(r.me), src.Mem)
		r.allgatherByDoubling(dst, nobody)
	}
}

// allgatherViews goes through a packed copy, as one message carries several parts.
func (r *round) allgatherViews(dst []layout.Buffer, src layout.Buffer) {
	r.elem = commonItem(dst)
	packed := spec.Parts{Offsets: r.offsets(r.size, func(i int) int { return dst[i].Size() })}
	packed.Mem = r.borrow(packed.Offsets[r.size])
	own := spec.Parts{Mem: packed.Part(r.me)}
	r.copyBuffer(r.dense(own.Mem), src)
	r.allgather(&packed, &own)
	for i, view := range dst {
		r.copyBuffer(view, r.dense(packed.Part(i)))
	}
}

// commonItem returns an item that all the views are made of, or else Byte, which matches anything.
func commonItem(views []layout.Buffer) *layout.Type {
	var item *layout.Type
	for i := range views {
		if v := &views[i]; v.Size() > 0 && (item == nil || v.Item().Size() < item.Size()) {
			item = v.Item()
		}
	}
	for i := range views {
		if v := &views[i]; item == nil || v.Size() > 0 && (v.Item().Sig() != item.Sig() || v.Size()%item.Size() != 0) {
			return layout.Byte
		}
	}
	return item
}

// allgatherByRing copies its own block while that is on its way.
func (r *round) allgatherByRing(parts *spec.Parts, src []byte) {
	r.useSecondTag()
	left, right := r.wrap(r.me-1), r.wrap(r.me+1)
	if r.size > 1 {
		r.startReceive(r.dense(parts.Part(left)), left)
		r.startSend(r.dense(src), right)
	}
	r.copy(parts.Part(r.me), src)
	r.join()
	for step := 1; step < r.size-1; step++ {
		r.exchange(parts.Part(r.wrap(left-step)), left, parts.Part(r.wrap(r.me-step)), right)
	}
}

// allgatherByDoubling doubles, in each step, the run of parts that a rank holds
// from its own on. A run that wraps round goes as two messages, so nothing needs
// rotating. The rank numbered full, unless that is nobody, has every part
// already, and its memory is only read.
func (r *round) allgatherByDoubling(parts *spec.Parts, full int) {
	for held := 1; held < r.size; held *= 2 {
		n, first := min(held, r.size-held), r.wrap(r.me+held)
		from, to := first, r.wrap(r.me-held)
		if r.me == full {
			from = nobody
		} else if to == full {
			to = nobody
		}
		r.startSend(r.dense(parts.Span(r.me, min(r.me+n, r.size))), to)
		if r.me+n > r.size {
			r.startSend(r.dense(parts.Span(0, r.me+n-r.size)), to)
		}
		r.startReceive(r.dense(parts.Span(first, min(first+n, r.size))), from)
		if first+n > r.size {
			r.startReceive(r.dense(parts.Span(0, first+n-r.size)), from)
		}
		r.join()
	}
}
