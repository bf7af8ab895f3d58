package shmcoll

import (
	"math"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// This file has the collectives that only move data. They differ in who writes and
// who reads, and in whether a writer has one part for all or one for each reader.

var (
	// pairPiece lets the reader of long data start while its writer goes on.
	pairPiece = knob("PP", 16<<10)

	// From these lengths of a part, messages are faster: their pipeline has more room.
	longBcastOfTwo = knob("LB", 1<<30)
	longPart       = knob("LP", 64<<10)
)

func (x *Run) chooseMove() bool {
	g, c := x.group, x.call
	size, bytes, piece := len(g.members), 0, g.room
	if c.Varied && c.Kind != spec.Allgather {
		return x.chooseShortParts()
	}
	x.algorithm = new(common)
	switch c.Kind {
	case spec.Bcast:
		bytes, x.sig = c.Dst.Size(0), c.Dst.Item(0).Sig()
		if size == 2 && bytes > longBcastOfTwo {
			return false
		}
	case spec.Allgather:
		bytes, x.sig = x.longest(&c.Dst), c.Src.Item(0).Sig()
	case spec.Gather:
		bytes = c.Src.Block
	default:
		x.algorithm, bytes, piece = new(dealt), c.Dst.Block, x.share()
	}
	if c.Kind != spec.Bcast && c.Kind != spec.Allgather && bytes > longPart {
		return false
	}
	if size == 2 {
		piece = min(piece, pairPiece)
	}
	x.agreeOn(bytes)
	return x.inPieces(bytes, piece)
}

// longest returns the length of p's longest part. Every member knows them all, and must agree.
func (x *Run) longest(p *spec.Parts) (bytes int) {
	if !x.call.Varied {
		return p.Block
	}
	for i := range x.group.members {
		bytes = max(bytes, p.Size(i))
		x.agreeOn(p.Size(i))
	}
	return bytes
}

// share is the room for each reader, in an area that has a part for every other member.
func (x *Run) share() int {
	share := x.group.room / (len(x.group.members) - 1)
	if share < hw.Line {
		return share &^ 7
	}
	return share &^ (hw.Line - 1)
}

// strideFor returns how far apart parts of n bytes lie, where n is at most share.
func strideFor(n int) int {
	if n < hw.Line {
		return (n + 7) &^ 7
	}
	return wholeLines(n)
}

// seat returns the place of a reader's part in a writer's area, which has none for the writer.
func seat(writer, reader int) int {
	if reader > writer {
		return reader - 1
	}
	return reader
}

// chooseShortParts is for the v forms in which only the two ends know a part's length.
// They take one step. A part that is longer than Limit is left out, for the caller to send.
func (x *Run) chooseShortParts() bool {
	x.agreeOn(-1)
	if x.call.Kind == spec.Gather {
		x.algorithm, x.piece, x.sig = new(common), min(x.group.room, pairPiece), x.call.Src.Item(0).Sig()
	} else {
		x.algorithm, x.piece = new(labelled), min(x.share()-labelBytes, pairPiece)
	}
	return x.piece >= 0
}

// Limit returns the length of the longest part that x moves.
func (x *Run) Limit() int {
	if x.call.Varied && x.call.Op == nil && x.call.Kind != spec.Allgather {
		return x.piece
	}
	return math.MaxInt
}

// planMove sets who reads whom.
func (x *Run) planMove() {
	g, c := x.group, x.call
	x.at = x.index * x.piece
	switch isRoot := g.rank == c.Root; {
	case c.Root == spec.Everyone:
		x.readers, x.sources = g.everyone(), g.everyone()
	case c.Kind == spec.Gather && isRoot:
		x.sources = g.everyone()
	case c.Kind == spec.Gather:
		x.readers = only(c.Root)
	case isRoot:
		x.readers = g.everyone()
	default:
		x.sources = only(c.Root)
	}
}

// pieceOf returns how many bytes of a part go in this step.
func (x *Run) pieceOf(size int) int {
	if size > x.piece && x.steps == 1 { // past Limit
		return 0
	}
	return max(min(size-x.at, x.piece), 0)
}

// partFrom returns the part of Dst that takes a source's data.
func (x *Run) partFrom(source int) int {
	if x.call.Kind == spec.Bcast || x.call.Kind == spec.Scatter {
		return 0
	}
	return source
}

// copyOwn moves what a member has for itself, while its flag travels.
func (x *Run) copyOwn() {
	me, c := x.group.rank, x.call
	if !c.Listens(me) {
		return
	}
	to, from := x.partFrom(me), me
	if c.Kind == spec.Gather || c.Kind == spec.Allgather {
		from = 0
	}
	if n := x.pieceOf(c.Dst.Size(to)); n > 0 {
		c.Dst.CopyFrom(to, &c.Src, from, x.at, n)
	}
}

// take puts a piece that a source has written, of a part with those kinds, in its place.
func (x *Run) take(source int, piece []byte, sig layout.Sig, onlyReader bool) error {
	dst, part := &x.call.Dst, x.partFrom(source)
	if item := dst.Item(part); sig != item.Sig() {
		if err := spec.Match(source, sig, item, dst.Size(part)); err != nil {
			return err
		}
	}
	switch {
	case len(piece) == 0:
	case onlyReader && len(piece) > hw.Line:
		dst.Drain(part, piece, x.at)
	default:
		dst.Unpack(part, piece, x.at)
	}
	return nil
}

// moving is what the algorithms of this file share: no step combines.
type moving struct{}

func (*moving) combine(*Run) {}

// common is the algorithm of Bcast, Gather and Allgather: a writer has one part, for all its readers.
type common struct{ moving }

func (x *Run) commonPart() *spec.Parts {
	if x.call.Kind == spec.Bcast {
		return &x.call.Dst
	}
	return &x.call.Src
}

func (*common) plan(x *Run) {
	if x.planMove(); x.readers.count > 0 {
		size := x.commonPart().Size(0)
		x.bytes, x.size = x.pieceOf(size), min(size, math.MaxInt32)
	}
}

func (*common) write(x *Run, area []byte) {
	if len(area) > 0 {
		x.commonPart().Pack(0, area, x.at)
	}
}

func (*common) hear(x *Run, source int, f *flag) error {
	g, size := x.group, x.call.Dst.Size(x.partFrom(source))
	if int(f.size) != min(size, math.MaxInt32) {
		return ch3.Disagreement(source)
	}
	return x.take(source, g.area(source, x.pieceOf(size)), layout.Sig(f.sig), x.call.Kind == spec.Gather || len(g.members) == 2)
}

// dealt is the algorithm of Scatter and Alltoall: a writer has a block for each reader.
type dealt struct{ moving }

func (*dealt) plan(x *Run) {
	x.planMove()
	x.planDealing(x.call.Dst.Block)
}

// planDealing makes room for a piece of each other member's part, of which the longest is given.
func (x *Run) planDealing(longest int) {
	if x.length = x.pieceOf(longest); x.readers.count > 0 {
		x.bytes = strideFor(x.length) * (len(x.group.members) - 1)
	}
}

func (*dealt) write(x *Run, area []byte) { x.deal(area) }

func (x *Run) deal(area []byte) {
	g, src, stride := x.group, &x.call.Src, strideFor(x.length)
	for reader := 0; reader < len(g.members) && len(area) > 0; reader++ {
		if reader != g.rank {
			hw.Copy(area[seat(g.rank, reader)*stride:], cut(src.Part(reader), x.at, x.length))
		}
	}
}

func (*dealt) hear(x *Run, source int, f *flag) error {
	g, stride := x.group, strideFor(x.length)
	piece := g.area(source, stride*(len(g.members)-1))[seat(source, g.rank)*stride:][:x.length]
	return x.take(source, piece, layout.Sig(f.sig), true)
}

// labelled is dealt for the v forms. Each part follows a label, and the flag's size says how far apart these are.
type labelled struct{ moving }

type label struct {
	size int
	sig  layout.Sig
}

const labelBytes = 16

func (*labelled) plan(x *Run) {
	if x.planMove(); x.readers.count == 0 {
		return
	}
	g, longest := x.group, 0
	for reader := range g.members {
		if reader != g.rank {
			longest = max(longest, x.pieceOf(x.call.Src.Size(reader)))
		}
	}
	x.size = strideFor(labelBytes + longest)
	x.bytes = x.size * (len(g.members) - 1)
}

func (*labelled) write(x *Run, area []byte) {
	g, src := x.group, &x.call.Src
	for reader := 0; reader < len(g.members) && len(area) > 0; reader++ {
		if reader == g.rank {
			continue
		}
		place, size := area[seat(g.rank, reader)*x.size:], src.Size(reader)
		layout.Elements[label](place)[0] = label{size, src.Item(reader).Sig()}
		src.Pack(reader, place[labelBytes:][:x.pieceOf(size)], 0)
	}
}

func (*labelled) hear(x *Run, source int, f *flag) error {
	g, stride, size := x.group, int(f.size), x.call.Dst.Size(x.partFrom(source))
	n, bytes := x.pieceOf(size), stride*(len(g.members)-1)
	if stride < labelBytes+n || bytes > g.room {
		return ch3.Disagreement(source)
	}
	place := g.area(source, bytes)[seat(source, g.rank)*stride:]
	l := layout.Elements[label](place)[0]
	if l.size != size {
		return ch3.Disagreement(source)
	}
	return x.take(source, place[labelBytes:][:n], l.sig, true)
}
