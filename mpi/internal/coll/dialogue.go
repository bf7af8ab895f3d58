package coll

import (
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// A Dialogue is a collective whose messages depend on its data, so that the caller sends them itself.
type Dialogue struct {
	comm   *core.Comm
	name   string
	serial uint64
}

// BeginDialogue gives a Dialogue its place among c's collectives. It sends messages only under -check.
func BeginDialogue(c *core.Comm, name string, root int) (Dialogue, error) {
	x := New(c, name, spec.Exchange, layout.Byte)
	defer x.Drop()
	x.Root, x.kept = root, true
	if x.checks() {
		x.verify()
	}
	err := x.do()
	return Dialogue{c, name, x.task.Serial}, err
}

// Transfer sends or receives one message, and ends as any collective does. It sets op's tag.
func (d Dialogue) Transfer(op *p2p.Op) error {
	x := New(d.comm, d.name, spec.Exchange, layout.Byte)
	x.task.Serial = d.serial
	op.Tag, op.Mode = dataTag(d.serial), op.Mode|p2p.Inner
	r := x.round()
	r.then(func(*Run, *step) { x.task.Transfer(d.comm.Collective(), op) }, nil, 0)
	return x.do()
}

// dataTag sets the messages of a Dialogue or an Exchange apart from those of a barrier.
func dataTag(serial uint64) int { return spec.Exchange.Tag(serial) | spec.SecondTag }
