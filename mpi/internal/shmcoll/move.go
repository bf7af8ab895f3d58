package shmcoll

import (
	"math"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/mpi/internal/spec"
	"github.com/nempi/nempi/mpi/internal/task"
)

// This file has the collectives that only move data. They differ in who writes and
// who reads, and in whether a writer has one part for all or one for each reader.

// Past these, messages are faster than a step for each share of the room: their
// pipeline has more of it, and one pair does not wait for another.
const longestAlltoall, mostScatterSteps = 64 << 10, 2

// Between two members a part from this length goes as a message, whose receiver may choose
// direct copy. On a Xeon that takes a half to nine tenths of the time of a step for each piece.
const longInPair = lmt.MinDirect

func (x *Run) chooseMove() bool {
	g, c := x.group, x.call
	bytes, piece := 0, g.room
	if c.Varied && c.Kind != spec.Allgather {
		return x.chooseShortParts()
	}
	x.algorithm = new(common)
	switch c.Kind {
	case spec.Bcast:
		bytes, x.sig = c.Dst.Size(0), c.Dst.Item(0).Sig()
	case spec.Allgather:
		bytes, x.sig = x.longest(&c.Dst), c.Src.Item(0).Sig()
	case spec.Gather:
		bytes = c.Src.Block
	default:
		x.algorithm, bytes, piece = new(dealt), c.Dst.Block, g.share
	}
	if c.Kind == spec.Alltoall && bytes > longestAlltoall || c.Kind == spec.Scatter && bytes > mostScatterSteps*piece ||
		len(g.members) == 2 && bytes >= longInPair && !c.Varied {
		return false
	}
	x.agreeOn(bytes)
	if bytes*len(g.members) >= leastCommonLoan {
		x.lendParts()
	}
	return x.inPieces(bytes, piece)
}

func (x *Run) lendParts() {
	kind, least := x.call.Kind, leastLoan
	if kind == spec.Scatter || kind == spec.Alltoall {
		x.lendIfLong(x.call.Src.Mem, least)
		return
	}
	if kind != spec.Gather && len(x.group.members) > 2 {
		least = leastCommonLoan
	}
	part := x.commonPart().Buffer(0)
	if mem, dense := part.Contiguous(); dense {
		x.lendIfLong(mem, least)
	}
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

// shareOfRoom is the room for each reader, in an area that has a part for every other member.
func (g *Group) shareOfRoom() int {
	share := g.room / (len(g.members) - 1)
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

// partIndex returns the place of a reader's part in a writer's area, which has none for the writer.
func partIndex(writer, reader int) int {
	if reader > writer {
		return reader - 1
	}
	return reader
}

// chooseShortParts is for the v forms in which only the two ends know a part's length.
// They take one step, and leave out the parts that are longer than a piece.
func (x *Run) chooseShortParts() bool {
	g, c := x.group, x.call
	x.agreeOn(-1)
	if c.Kind == spec.Gather {
		x.algorithm, x.piece, x.sig = new(common), g.room, c.Src.Item(0).Sig()
	} else {
		x.algorithm, x.piece = new(labelled), g.share-labelBytes
	}
	x.leavesOut = c.Src.Longest() > x.piece || c.Dst.Longest() > x.piece
	return x.piece >= 0
}

// LeftOut reports whether x leaves some of this member's parts for the caller to send, and from which length.
func (x *Run) LeftOut() (least int, some bool) { return x.piece + 1, x.leavesOut }

// sides returns who reads this member's data and whose it reads, in a collective that has no tiers.
func (g *Group) sides(kind spec.Kind, root int) (readers, sources ranks) {
	switch inward := kind == spec.Gather || kind == spec.Reduce; {
	case kind == spec.Scan:
		return spaced(g.rank+1, 1, len(g.members)-g.rank-1), spaced(0, 1, g.rank+1)
	case kind == spec.Exscan:
		return spaced(g.rank+1, 1, len(g.members)-g.rank-1), spaced(0, 1, g.rank)
	case root == spec.Everyone:
		return g.everyone(), g.everyone()
	case inward && g.rank == root:
		return ranks{}, g.everyone()
	case inward:
		return only(root), ranks{}
	case g.rank == root:
		return g.everyone(), ranks{}
	}
	return ranks{}, only(root)
}

// planPiece is the start of every plan in which a step moves a piece.
func (x *Run) planPiece() {
	x.at = x.index * x.piece
	x.readers, x.sources = x.group.sides(x.call.Kind, x.call.Root)
}

// pieceOf returns how many bytes of a part go in this step.
func (x *Run) pieceOf(size int) int {
	if size > x.piece && x.steps == 1 { // it is left out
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
	if !c.GetsResult(me) {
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
	case onlyReader && len(piece) > vacateBytes:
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
	x.planPiece()
	if x.readers.count > 0 {
		size := x.commonPart().Size(0)
		x.bytes, x.size = x.pieceOf(size), min(size, math.MaxInt32)
	}
}

func (*common) write(x *Run, area []byte) {
	if len(area) > 0 {
		x.commonPart().Pack(0, area, x.at)
	}
}

func (*common) hear(x *Run, source int, h heading) error {
	g, size := x.group, x.call.Dst.Size(x.partFrom(source))
	if h.size != min(size, math.MaxInt32) {
		return task.Disagreement(source)
	}
	if data := x.loanOf(source); data != nil {
		return x.take(source, lent(cut(data, x.at, x.pieceOf(size))), h.sig, false)
	}
	return x.take(source, g.area(source, x.pieceOf(size)), h.sig, x.call.Kind == spec.Gather || len(g.members) == 2)
}

func (*common) lentBytes(x *Run, source int) int { return x.call.Dst.Size(x.partFrom(source)) }

// dealt is the algorithm of Scatter and Alltoall: a writer has a block for each reader.
type dealt struct{ moving }

func (*dealt) plan(x *Run) {
	x.planPiece()
	x.planDealing(x.call.Dst.Block)
}

// planDealing makes room for a piece of each other member's part, of which the longest is given.
func (x *Run) planDealing(longest int) {
	x.length = x.pieceOf(longest)
	if x.readers.count > 0 {
		x.bytes = strideFor(x.length) * (len(x.group.members) - 1)
	}
}

func (*dealt) write(x *Run, area []byte) { x.deal(area) }

func (x *Run) deal(area []byte) {
	g, src, stride := x.group, &x.call.Src, strideFor(x.length)
	for reader := 0; reader < len(g.members) && len(area) > 0; reader++ {
		if reader != g.rank {
			hw.Copy(area[partIndex(g.rank, reader)*stride:], cut(src.Part(reader), x.at, x.length))
		}
	}
}

func (*dealt) hear(x *Run, source int, h heading) error {
	g, stride := x.group, strideFor(x.length)
	if data := x.loanOf(source); data != nil {
		return x.take(source, lent(data[g.rank*x.call.Dst.Block+x.at:][:x.length]), h.sig, false)
	}
	piece := g.area(source, stride*(len(g.members)-1))[partIndex(source, g.rank)*stride:][:x.length]
	return x.take(source, piece, h.sig, true)
}

func (*dealt) lentBytes(x *Run, _ int) int { return x.call.Dst.Block * len(x.group.members) }

// labelled is dealt for the v forms. Each part has a label at the end of its room, and the flag's size says how far apart the parts are.
type labelled struct{ moving }

type label struct {
	size int
	sig  layout.Sig
}

const labelBytes = 16

func labelOf(place []byte) *label { return &layout.Elements[label](place[len(place)-labelBytes:])[0] }

// lentBytes is 0: these parts are too short to be lent.
func (*labelled) lentBytes(*Run, int) int { return 0 }

func (*labelled) plan(x *Run) {
	x.planPiece()
	if x.readers.count == 0 {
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
		place, size := area[partIndex(g.rank, reader)*x.size:][:x.size], src.Size(reader)
		src.Pack(reader, place[:x.pieceOf(size)], 0)
		*labelOf(place) = label{size, src.Item(reader).Sig()}
	}
}

func (*labelled) hear(x *Run, source int, h heading) error {
	g, stride, size := x.group, h.size, x.call.Dst.Size(x.partFrom(source))
	n, bytes := x.pieceOf(size), stride*(len(g.members)-1)
	if stride < labelBytes+n || bytes > g.room {
		return task.Disagreement(source)
	}
	place := g.area(source, bytes)[partIndex(source, g.rank)*stride:][:stride]
	l := *labelOf(place)
	if l.size != size {
		return task.Disagreement(source)
	}
	return x.take(source, place[:n], l.sig, true)
}
