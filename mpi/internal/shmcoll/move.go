package shmcoll

import (
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/layout"
)

// Barrier returns once every member has called it.
func (b *Group) Barrier() error {
	if err := b.enter(barrier, Everyone, 0, layout.Byte); err != nil {
		return err
	}
	defer b.leave()
	if err := b.advance(); err != nil {
		return err
	}
	return b.meet()
}

// streams reports whether the group has room to move long data in steps.
func (b *Group) streams() bool { return b.room == wideBytes }

// Bcasts reports whether Bcast is the faster way for that many bytes. A nil
// group is never. Between two ranks a long message is, with its deeper pipeline.
func (b *Group) Bcasts(bytes int) bool {
	return b != nil && (bytes <= narrowBytes || b.streams() && len(b.members) > 2)
}

// Bcast copies the root's buf, a slice of elem, to every member's. The root
// writes each piece while the others read the one before.
func (b *Group) Bcast(buf []byte, elem *layout.Type, root int) error {
	if err := b.enter(bcast, root, len(buf), elem); err != nil {
		return err
	}
	defer b.leave()
	for first := true; first || len(buf) > 0; first = false {
		if err := b.advance(); err != nil {
			return err
		}
		piece := buf[:min(len(buf), b.room)]
		buf = buf[len(piece):]
		area := b.area(root, b.step, len(piece))
		if b.rank == root {
			hw.Copy(area, piece)
			b.publish(true)
			continue
		}
		b.publish(false)
		if err := b.await(b.members[root : root+1]); err != nil {
			return err
		}
		if err := b.agrees(root); err != nil {
			return err
		}
		hw.Copy(piece, area)
	}
	return nil
}

// Allgathers reports whether Allgather is the faster way for blocks of that many bytes.
func (b *Group) Allgathers(block int) bool { return b != nil && (block <= b.room || b.streams()) }

// Allgather puts member i's src in block i of every dst. src may be this rank's own block.
func (b *Group) Allgather(dst, src []byte, elem *layout.Type) error {
	return b.scatterGather(allgather, dst, elem, b.room, func(at, n int) (int, int) {
		hw.Copy(b.area(b.rank, b.step, n), src[at:at+n])
		if own := dst[b.rank*len(src)+at:][:n]; !layout.Overlap(own, src) {
			hw.Copy(own, src[at:at+n])
		}
		return n, 0
	})
}

// Alltoalls reports whether Alltoall is the faster way for blocks of that many bytes.
func (b *Group) Alltoalls(block int) bool {
	return b != nil && (block <= b.room/len(b.members) || b.streams() && block <= wideBytes)
}

// Alltoall puts block j of member i's src in block i of member j's dst. They do not overlap.
func (b *Group) Alltoall(dst, src []byte, elem *layout.Type) error {
	size := len(b.members)
	block := len(src) / size
	return b.scatterGather(alltoall, dst, elem, b.room/size, func(at, n int) (int, int) {
		area := b.area(b.rank, b.step, n*size)
		for i := range size {
			to := area[i*n:]
			if i == b.rank {
				to = dst[i*block+at:]
			}
			hw.Copy(to, src[i*block+at:][:n])
		}
		return n * size, n * b.rank
	})
}

// scatterGather fills each other member's block of dst from that member, at most
// piece bytes of it in a step. write fills this rank's area for bytes at to at+n
// of the blocks, and its own block. It returns the area's length, and where in
// another's area this rank's bytes lie.
func (b *Group) scatterGather(k kind, dst []byte, elem *layout.Type, piece int, write func(at, n int) (length, offset int)) error {
	if err := b.enter(k, Everyone, len(dst), elem); err != nil {
		return err
	}
	defer b.leave()
	block := len(dst) / len(b.members)
	for at := 0; at == 0 || at < block; at += piece {
		if err := b.advance(); err != nil {
			return err
		}
		n := min(piece, block-at)
		length, offset := write(at, n)
		if err := b.meet(); err != nil {
			return err
		}
		for i := range b.members {
			if i != b.rank {
				hw.Copy(dst[i*block+at:], b.area(i, b.step, length)[offset:][:n])
			}
		}
	}
	return nil
}
