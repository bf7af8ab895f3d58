package layout

import "sort"

type direction bool

const (
	packing   direction = false
	unpacking direction = true
)

// Many items of few runs each, such as two fields of a struct slice, move a
// column at a time: one run of every item in a tile, by one strided loop.
const (
	maxColumns = 16       // with more runs than this, an item keeps a loop busy by itself
	tileBytes  = 16 << 10 // a tile stays in the first-level cache from one column to the next
	minTile    = 4        // fewer items than this do not repay a loop's set-up
)

// In the cursor's methods, origin is the offset in memory of a node's origin,
// and out is the offset in the packed piece of the first byte to move.

// move moves the packed bytes from lo up to hi of n, where lo < hi.
func (c *cursor) move(n *node, origin, out, lo, hi int) {
	if n.parts != nil {
		c.moveParts(n.parts, origin, out, lo, hi)
		return
	}
	left := hi - lo
	if lo > 0 {
		origin += lo / n.block * n.stride
		if skip := lo % n.block; skip > 0 {
			head := min(left, n.block-skip)
			c.moveInBlock(n, origin, out, skip, skip+head)
			origin, out, left = origin+n.stride, out+head, left-head
		}
	}
	count := n.count
	if left < n.size {
		count = left / n.block
	}
	switch {
	case count == 0:
	case n.child == nil:
		c.copyBlocks(origin, n.stride, out, n.block, n.block, count)
	default:
		c.moveItems(n.child, origin, n.stride, out, count)
	}
	if done := count * n.block; done < left {
		c.moveInBlock(n, origin+count*n.stride, out+done, 0, left-done)
	}
}

// moveInBlock moves part of one of n's repetitions, which starts at origin.
func (c *cursor) moveInBlock(n *node, origin, out, lo, hi int) {
	if n.child == nil {
		c.copyOne(origin+lo, out, hi-lo)
	} else {
		c.move(n.child, origin, out, lo, hi)
	}
}

func (c *cursor) moveParts(parts []part, origin, out, lo, hi int) {
	i, start := 0, 0
	if lo >= parts[0].end {
		i = sort.Search(len(parts), func(i int) bool { return parts[i].end > lo })
		start = parts[i-1].end
	}
	for ; lo < hi; i++ {
		p := &parts[i]
		end := min(p.end, hi)
		if p.shape == nil {
			c.copyOne(origin+p.offset+lo-start, out, end-lo)
		} else {
			c.move(p.shape, origin+p.offset, out, lo-start, end-start)
		}
		out += end - lo
		lo, start = end, end
	}
}

// moveItems moves count whole copies of n, which lie stride apart.
func (c *cursor) moveItems(n *node, origin, stride, out, count int) {
	// Columns change the order of the writes, which shows if items overlap.
	if n.runs <= maxColumns && (c.way == packing || abs(stride) >= n.reach) {
		// An item takes a cache line or so for each run, however far it reaches.
		tile := tileBytes / (min(max(abs(stride), n.reach), n.runs*cacheLine) + min(n.size, tileBytes))
		for enough := max(n.runs, minTile); min(tile, count) >= enough; {
			items := min(tile, count)
			c.moveColumns(n, origin, stride, out, n.size, items)
			origin, out, count = origin+items*stride, out+items*n.size, count-items
		}
	}
	for i := range count {
		c.move(n, origin+i*stride, out+i*n.size, 0, n.size)
	}
}

const cacheLine = 64

// moveColumns moves count whole copies of n, one run of n at a time.
func (c *cursor) moveColumns(n *node, origin, stride, out, outStride, count int) {
	for i := range n.count {
		if n.child == nil {
			c.copyBlocks(origin+i*n.stride, stride, out+i*n.block, outStride, n.block, count)
		} else {
			c.moveColumns(n.child, origin+i*n.stride, stride, out+i*n.block, outStride, count)
		}
	}
	start := 0
	for _, p := range n.parts {
		if p.shape == nil {
			c.copyBlocks(origin+p.offset, stride, out+start, outStride, p.end-start, count)
		} else {
			c.moveColumns(p.shape, origin+p.offset, stride, out+start, outStride, count)
		}
		start = p.end
	}
}
