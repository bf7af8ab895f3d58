package core

import (
	"sync/atomic"

	"github.com/nempi/nempi/ch3"
)

// A Comm is one rank's end of a communicator. Its collectives have a channel
// of their own, so that no receive of the program's can match their messages.
type Comm struct {
	pointToPoint, collective ch3.Channel
	world                    *World
	collectives              atomic.Uint32 // how many have been started
}

// newComm uses the given context and the next one.
func (w *World) newComm(context uint64, rank int, members []int32) *Comm {
	return &Comm{
		pointToPoint: w.engine.Channel(context, rank, members),
		collective:   w.engine.Channel(context+1, rank, members),
		world:        w,
	}
}

// PointToPoint returns the channel of the program's own messages.
func (c *Comm) PointToPoint() *ch3.Channel { return &c.pointToPoint }

// Collective returns the channel of the collectives' messages.
func (c *Comm) Collective() *ch3.Channel { return &c.collective }

// World returns the rank that the communicator belongs to.
func (c *Comm) World() *World { return c.world }

// NextTag returns the tag of the next collective. Every rank starts them in
// one order, so they all agree on it.
func (c *Comm) NextTag() int { return int(c.collectives.Add(1) & ch3.MaxTag) }
