package layout

import "slices"

// A node says where some bytes lie, in the order in which they are packed. Its
// offsets count from its origin, which is the first of those bytes. It is one of
//
//   - blocks: count runs of block bytes, stride apart. A count of 1 is a run.
//   - a loop: count copies of child, stride apart; block is child's size.
//   - a list: parts, one after the other.
//
// Nodes are shared and never expanded, so a shape is no larger than the
// arguments that it was built from.
type node struct {
	size                 int // packed bytes; never 0
	count, block, stride int
	child                *node
	parts                []part

	reach int // from the lowest byte to the end of the highest
	runs  int // how many runs it stands for; at most size
}

// A part is one member of a list.
type part struct {
	offset int
	end    int   // the packed bytes of the list up to and including this part
	shape  *node // nil for a run
}

func run(size int) node {
	return node{size: size, count: 1, block: size, reach: size, runs: 1}
}

// blocks returns count runs of block bytes, which are stride apart.
func blocks(count, block, stride int) node {
	if count == 1 || stride == block {
		return run(count * block)
	}
	return node{
		size: count * block, count: count, block: block, stride: stride,
		reach: (count-1)*abs(stride) + block, runs: count,
	}
}

func (n *node) isRun() bool { return n.runs == 1 }

// repeat returns count > 0 copies of n, stride apart, with as few levels as it
// can. The caller checks that the size and the reach do not overflow.
func (n *node) repeat(count, stride int) node {
	if count == 1 {
		return *n
	}
	if n.isRun() {
		return blocks(count, n.size, stride)
	}
	r := node{
		size: count * n.size, count: count, block: n.size, stride: stride, child: n,
		reach: (count-1)*abs(stride) + n.reach, runs: count * n.runs,
	}
	var c checked
	if n.parts == nil && c.mul(n.count, n.stride) == stride && !c.overflow {
		// Each copy carries on at the pace of the one before it.
		r.count, r.block, r.stride, r.child = count*n.count, n.block, n.stride, n.child
	}
	return r
}

// A listBuilder joins the shapes of a type's members.
type listBuilder struct {
	parts      []part
	size, runs int
	runEnd     int // where the last part ends in memory, if it is a run
}

// add appends a shape whose origin is at offset.
func (b *listBuilder) add(offset int, n node) {
	b.size += n.size
	last := len(b.parts) - 1
	switch {
	case !n.isRun():
		shape := n
		b.parts = append(b.parts, part{offset: offset, end: b.size, shape: &shape})
		b.runs += n.runs
		return
	case last >= 0 && b.parts[last].shape == nil && b.runEnd == offset:
		b.parts[last].end = b.size
	default:
		b.parts = append(b.parts, part{offset: offset, end: b.size})
		b.runs++
	}
	b.runEnd = offset + n.size
}

// finish returns the shape of one or more parts, and the offset of its origin.
func (b *listBuilder) finish(reach int) (origin int, n node) {
	head := b.parts[0]
	if len(b.parts) == 1 && head.shape != nil {
		return head.offset, *head.shape
	}
	for i := range b.parts {
		b.parts[i].offset -= head.offset
	}
	if stride, ok := evenRuns(b.parts); ok {
		return head.offset, blocks(len(b.parts), head.end, stride)
	}
	return head.offset, node{size: b.size, parts: slices.Clone(b.parts), reach: reach, runs: b.runs}
}

// evenRuns reports whether parts are runs of one length at one stride.
func evenRuns(parts []part) (stride int, ok bool) {
	if len(parts) > 1 {
		stride = parts[1].offset
	}
	previous := part{offset: -stride}
	for _, p := range parts {
		if p.shape != nil || p.end-previous.end != parts[0].end || p.offset-previous.offset != stride {
			return 0, false
		}
		previous = p
	}
	return stride, true
}

func abs(n int) int { return max(n, -n) }
