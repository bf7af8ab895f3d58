//go:build libmpi

package libmpi

// Intercommunicators. Each is a communicator of both groups, whose ranks are translated.

// #include "backend.h"
import "C"

import (
	"cmp"
	"slices"
	"sync/atomic"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/task"
)

// sides is the part of an intercommunicator that tells its groups apart.
type sides struct {
	remote   *group
	channels []int // each remote rank's number in the channel
	numbers  []int // the reverse
}

// divide makes c an intercommunicator, whose local group is those of its ranks that are
// in ours. It reports whether there are any others.
func (c *comm) divide(ours *group) bool {
	all := c.local
	c.local, c.sides = all.where(ours, true), &sides{remote: all.where(ours, false), numbers: make([]int, len(all.members))}
	for number, member := range c.sides.remote.members {
		c.sides.channels = append(c.sides.channels, all.rankOf(member))
		c.sides.numbers[all.rankOf(member)] = number
	}
	return len(c.sides.channels) > 0
}

// peers returns how many ranks a message can be for.
func (c *comm) peers() int {
	if c.sides != nil {
		return len(c.sides.channels)
	}
	return c.channel.Size()
}

func (c *comm) inChannel(rank int) int {
	if c.sides != nil {
		return c.sides.channels[rank]
	}
	return rank
}

// fromChannel leaves ProcNull and AnySource as they are.
func (c *comm) fromChannel(rank int) int {
	if c.sides != nil && rank >= 0 {
		return c.sides.numbers[rank]
	}
	return rank
}

func (c *comm) remote() *group {
	if c.sides != nil {
		return c.sides.remote
	}
	return emptyGroup
}

func intracommOf(h handle) *comm {
	c := commOf(h)
	if c.sides != nil {
		fail(C.MPI_ERR_COMM, "this call cannot take an intercommunicator")
	}
	return c
}

func intercommOf(h handle) *comm {
	c := commOf(h)
	if c.sides == nil {
		fail(C.MPI_ERR_COMM, "this call needs an intercommunicator")
	}
	return c
}

// connect returns a child of c between two groups, all of whose ranks call it with one tag.
func (c *comm) connect(local *group, remote []int32, tag int) *comm {
	if i := slices.IndexFunc(remote, local.has); i >= 0 {
		fail(C.MPI_ERR_COMM, "rank %d of the world is in both groups", remote[i])
	}
	both := slices.Concat(local.members, remote)
	if remote[0] < local.members[0] {
		both = slices.Concat(remote, local.members)
	}
	made := c.child(process.world.subset(both, tag))
	made.divide(local)
	return made
}

// An introduction is what a group's leader says of it. Its members follow.
type introduction struct{ size, tag int }

// introductions counts this rank's, so that no two that are under way in the job have the same tag.
var introductions atomic.Int64

// swap exchanges bytes with the other leader. It has a channel of its own, as other threads
// may be using its tag in messages, and in MPI_Comm_create_group.
func (c *comm) swap(in, out []byte, with p2p.Op) error {
	channel := c.channel.Engine().Channel(task.Derive(c.channel.Context(), 0), c.channel.Rank(), c.channel.Members())
	with.Buf = layout.Dense(out, layout.Byte)
	sent := channel.Isend(&with)
	with.Buf, with.Mode = layout.Dense(in, layout.Byte), p2p.Receive
	err := channel.Recv(&with, new(p2p.Status))
	_, sendErr := sent.Wait()
	return cmp.Or(err, sendErr)
}

//export nempi_Intercomm_create
func nempi_Intercomm_create(h handle, leader int, peers handle, remoteLeader, tag int, made ints) (code C.int) {
	defer catch(&code)
	c, world := intracommOf(h), process.world
	made.need()
	if uint(leader) >= uint(c.Size()) {
		fail(C.MPI_ERR_RANK, "the leader %d is not in this communicator, whose ranks are 0 to %d", leader, c.Size()-1)
	}
	theirs := make([]introduction, 1)
	var remote []int32
	if c.Rank() == leader {
		var with p2p.Op
		bridge := commOf(peers)
		bridge.address(&with, "Intercomm_create", remoteLeader, tag, 0)
		if with.Rank < 0 || c.local.has(bridge.channel.Members()[with.Rank]) {
			fail(C.MPI_ERR_RANK, "the remote leader %d is no rank, or is in the local group", remoteLeader)
		}
		// Programs' own tags are mostly low, so these are high.
		ours := introduction{c.Size(), mpi.MaxTag - (int(introductions.Add(1))*world.Size()+world.Rank())%(mpi.MaxTag/2)}
		check(bridge.swap(layout.Bytes(theirs), layout.BytesOf(&ours), with))
		theirs[0].tag, remote = min(ours.tag, theirs[0].tag), make([]int32, theirs[0].size)
		check(bridge.swap(layout.Bytes(remote), layout.Bytes(c.local.members), with))
	}
	check(mpi.Bcast(c.Comm, theirs, leader))
	remote = append(remote, make([]int32, theirs[0].size-len(remote))...)
	check(mpi.Bcast(c.Comm, remote, leader))
	made.setHandle(c.connect(c.local, remote, theirs[0].tag).register())
	return
}

//export nempi_Intercomm_merge
func nempi_Intercomm_merge(h handle, high int, made ints) (code C.int) {
	defer catch(&code)
	c := intercommOf(h)
	made.need()
	// Where both groups pass the same, that with the lower leader comes first.
	later := 2*bit(high != 0) + bit(c.sides.remote.members[0] < c.local.members[0])
	merged, err := c.Split(0, later)
	check(err)
	made.setHandle(c.child(merged).register())
	return
}

//export nempi_Comm_test_inter
func nempi_Comm_test_inter(h handle, flag ints) (code C.int) {
	defer catch(&code)
	flag.putFlag(commOf(h).sides != nil)
	return
}

//export nempi_Comm_remote_group
func nempi_Comm_remote_group(h handle, made, size ints) (code C.int) {
	defer catch(&code)
	remote := intercommOf(h).remote()
	size.put(len(remote.members))
	if made.given() {
		made.setHandle(remote.newHandle())
	}
	return
}
