package shmcoll

import "github.com/nempi/nempi/internal/hw"

// answers takes the place of shares in an Allreduce of two members. Each writes its result over the share
// that it has just read, in the other's area. So each writes only lines that are
// already in its cache, and half as many cross between the cores.
//
// If both lend their operands, each combines both shares instead, and waits for no
// step. A loan from one alone is declined, as it would save the other no copy.
type answers struct{ combining }

func (*answers) plan(x *Run) {
	x.readers, x.sources = x.group.everyone(), x.group.everyone()
	x.bytes, x.combines = x.piece, x.index+1 < x.steps
}

func (*answers) write(x *Run, area []byte) {
	hw.Copy(area, x.shareOf(x.call.Src.Mem, x.index, 1-x.group.rank))
	x.group.areas[x.index%2] = area
}

func (*answers) hear(x *Run, source int, h heading) error {
	switch {
	case x.index == 0:
		x.agreeOnLoans()
	case x.exchanges:
		to := x.shareOf(x.call.Dst.Mem, x.index-1, source)
		hw.Copy(to, x.group.areas[(x.index-1)%2][:len(to)])
	}
	return x.checkKinds(source, h)
}

// agreeOnLoans keeps both or neither, once each member has seen the other's first step.
func (x *Run) agreeOnLoans() {
	x.exchanges = !x.lends || !x.borrows
	if x.exchanges {
		x.lends = false
		x.forgetLoans()
	}
}

func (*answers) combine(x *Run) {
	g, c := x.group, x.call
	if !x.exchanges {
		for member := range g.members {
			x.combine(&tree{own: x.shareOf(c.Src.Mem, x.index, member)}, x.shareOf(c.Dst.Mem, x.index, member))
		}
		return
	}
	dst, own := x.shareOf(c.Dst.Mem, x.index, g.rank), x.shareOf(c.Src.Mem, x.index, g.rank)
	theirs := g.area(1-g.rank, x.bytes)[:len(dst)]
	switch {
	case len(dst) == 0:
	case g.rank == 1:
		c.Op.Apply(theirs, own)
		hw.Copy(dst, theirs)
	default:
		if &dst[0] != &own[0] {
			hw.Copy(dst, own)
		}
		c.Op.Apply(dst, theirs)
		hw.Copy(theirs, dst)
	}
}
