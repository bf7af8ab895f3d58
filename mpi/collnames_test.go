package mpi_test

import (
	"errors"
	"testing"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
)

// callNames is a ch3.Observer that keeps the names of waits and tasks.
type callNames map[string]bool

func (callNames) Started(ch3.Request, *ch3.Channel, *p2p.Op, ch3.Manner) ch3.Follower { return nil }

func (n callNames) StartedTask(_ ch3.Request, name string) ch3.Follower {
	n[name] = true
	return nil
}

func (n callNames) WaitBegins(_ *ch3.Channel, call string) { n[call] = true }
func (callNames) WaitEnds()                                {}
func (callNames) Finalizing()                              {}
func (callNames) Failing()                                 {}

func TestTheObserverHearsOfEveryCollectiveByName(t *testing.T) {
	for _, hosts := range [][]int{{0, 0}, {0, 1}} {
		colltest.Run(t, core.Local{Size: 2, Hosts: hosts}, func(world *core.Comm) {
			c, engine, heard := (*mpi.Comm)(world), world.PointToPoint().Engine(), callNames{}
			engine.Locked(func(in ch3.Held) { in.Observe(heard, ch3.Blocking|ch3.ByHandle) })
			names := append(sortedKeys(everyCollective[int](c)), "Barrier", "Ibarrier", "Agree", "Dup", "Cart", "Subset")
			must.NoError(errors.Join(
				c.Barrier(), errOf(c.Ibarrier().Wait()), c.Agree(nil), errOf(c.Dup()), errOf(c.Cart([]int{0}, nil)), errOf(c.Subset([]int{0, 1}, 0))))
			engine.Locked(func(ch3.Held) { must.Subset(sortedKeys(heard), names) })
		})
	}
}
