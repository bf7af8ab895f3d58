//go:build libmpi

package libmpi

// Communicators.

// #include "backend.h"
import "C"

import (
	"hash/crc32"
	"sync/atomic"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll"
	"github.com/nempi/nempi/mpi/internal/core"
)

// A comm is an MPI_Comm.
type comm struct {
	*mpi.Comm              // of both groups, if it is an intercommunicator; nil until MPI_Comm_idup has ended
	channel   *ch3.Channel // of its messages
	local     *group
	sides     *sides // nil unless it is an intercommunicator
	cart      *cart  // nil unless it has a topology

	handle  handle
	handler atomic.Pointer[errhandler]
	named
	attributes attributes
	attachment attachment
}

// comms leaves the indices of the predefined ones unused, as the front knows all by their index.
var comms = table[*comm]{kind: "MPI_Comm", null: C.MPI_COMM_NULL, class: C.MPI_ERR_COMM, used: C.MPI_COMM_SELF&indexMask + 1}

// findComm returns nil for a bad handle.
func findComm(h handle) *comm {
	switch h {
	case C.MPI_COMM_WORLD:
		return process.world
	case C.MPI_COMM_SELF:
		return process.self
	}
	if c := comms.find(h); c != nil {
		return *c
	}
	return nil
}

func commOf(h handle) *comm {
	if h == C.MPI_COMM_WORLD { // this much is inlined
		return process.world
	}
	return otherComm(h)
}

// promisedComm also takes one that MPI_Comm_idup has yet to finish: mpi4py sets its error handler at once.
func promisedComm(h handle) *comm {
	if c := findComm(h); c != nil {
		return c
	}
	return *comms.get(h) // which fails
}

func otherComm(h handle) *comm {
	c := promisedComm(h)
	if c.Comm == nil {
		fail(C.MPI_ERR_COMM, "the communicator is not ready; wait for the request of MPI_Comm_idup first")
	}
	return c
}

func (c *comm) core() *core.Comm { return (*core.Comm)(c.Comm) }

func (c *comm) bind(to *mpi.Comm) {
	if c.Comm = to; to != nil {
		c.channel = c.core().PointToPoint()
		c.local = &group{members: c.channel.Members(), me: int32(to.WorldRank(to.Rank()))}
	}
}

func predefinedComm(to *mpi.Comm, h handle, name string) *comm {
	c := &comm{handle: h}
	c.bind(to)
	c.handler.Store(errorsAreFatal)
	c.setName(name)
	c.tellFront()
	return c
}

// child returns a communicator that has c's error handler, and no handle yet.
func (c *comm) child(to *mpi.Comm) *comm {
	made := new(comm)
	made.bind(to)
	made.handler.Store(c.handler.Load())
	return made
}

// rankAndSize are those in the local group.
func (c *comm) rankAndSize() (rank, size int) {
	if c.sides != nil {
		return c.local.rankOf(c.local.me), len(c.local.members)
	}
	return c.Rank(), c.Size()
}

// knownEntry returns c's place among those that the front knows, or nil. No two that exist at once have the same.
func (c *comm) knownEntry() *C.struct_nempi_known_comm {
	index := int(c.handle & indexMask)
	if index >= C.NEMPI_KNOWN_COMMS {
		return nil
	}
	return &C.nempi_backend_known.comms[index]
}

func (c *comm) tellFront() {
	if entry := c.knownEntry(); entry != nil && c.Comm != nil {
		rank, size := c.rankAndSize()
		entry.rank, entry.size = C.int(rank), C.int(size)
		publish(&entry.handle, c.handle)
	}
}

func (c *comm) register() handle {
	c.handle = comms.add(c)
	c.tellFront()
	return c.handle
}

func (c *comm) unregister() {
	if entry := c.knownEntry(); entry != nil {
		publish(&entry.handle, 0)
	}
	comms.remove(c.handle)
}

// give hands the program a communicator that has been made from c, or MPI_COMM_NULL for nil.
// That of an intercommunicator is one too, if it has ranks from both sides.
func (c *comm) give(made ints, part *core.Comm, err error) {
	check(err)
	made.setHandle(C.MPI_COMM_NULL)
	if part == nil {
		return
	}
	child := c.child((*mpi.Comm)(part))
	if c.sides != nil && !child.divide(c.local) {
		check(part.Free())
		return
	}
	made.setHandle(child.register())
}

// split ends a call that every rank of c makes. It has the name of its namesake in package mpi.
func (c *comm) split(made ints, name string, colour, key int) {
	made.need()
	part, err := coll.Split(c.core(), name, colour, key)
	c.give(made, part, err)
}

//export nempi_Comm_rank
func nempi_Comm_rank(h handle, rank, size ints) (code C.int) {
	defer catch(&code)
	mine, all := commOf(h).rankAndSize()
	rank.put(mine)
	size.put(all)
	return
}

//export nempi_Comm_group
func nempi_Comm_group(h handle, made ints) (code C.int) {
	defer catch(&code)
	made.setHandle(commOf(h).local.newHandle())
	return
}

//export nempi_Comm_compare
func nempi_Comm_compare(first, second handle, result ints) (code C.int) {
	defer catch(&code)
	a, b := commOf(first), commOf(second)
	// The results are in ascending order of difference.
	difference := max(C.MPI_CONGRUENT, a.local.compare(b.local), a.remote().compare(b.remote()))
	if a == b {
		difference = C.MPI_IDENT
	}
	result.put(difference)
	return
}

//export nempi_Comm_dup
func nempi_Comm_dup(h, hints handle, made, madeRequest ints) (code C.int) {
	defer catch(&code)
	c := commOf(h)
	hintsOf(hints)
	made.setHandle(C.MPI_COMM_NULL)
	madeRequest.need()
	twin := c.child(nil)
	twin.sides, twin.cart = c.sides, c.cart
	ready := func(part *mpi.Comm) {
		twin.bind(part)
		twin.local = c.local
		twin.tellFront()
	}
	twin.register()
	var r *request
	if madeRequest.given() {
		main, finish := coll.StartDup(c.core(), "Idup")
		r = &request{comm: c, main: main, collective: true, after: func(err error) { ready((*mpi.Comm)(finish(err))) }}
	} else {
		part, err := c.Dup()
		if err != nil {
			twin.unregister()
		}
		check(err)
		ready(part)
	}
	// A callback may make collective calls, so it comes after this one has its place among them.
	if f := twin.attributes.copyFrom(&c.attributes, h); f != nil {
		if r != nil { // the program gets no request, and the other ranks need this one's part
			madeRequest.setHandle(C.MPI_REQUEST_NULL)
			r.settle(nil)
		}
		twin.free()
		f.raise()
	}
	if r != nil {
		r.deliver(madeRequest, nil)
	}
	made.setHandle(twin.handle)
	return
}

//export nempi_Comm_split
func nempi_Comm_split(h handle, colour, key int, made ints) (code C.int) {
	defer catch(&code)
	c := commOf(h)
	if colour < 0 && colour != C.MPI_UNDEFINED {
		fail(C.MPI_ERR_ARG, "the colour %d is negative; use MPI_UNDEFINED to join no communicator", colour)
	}
	c.split(made, "Split", colour, key)
	return
}

// The only hardware that it can divide ranks by is the host.
//
//export nempi_Comm_split_type
func nempi_Comm_split_type(h handle, splitType, key int, hints handle, made ints) (code C.int) {
	defer catch(&code)
	c, colour := commOf(h), mpi.Undefined
	resource, _ := hintsOf(hints).get("mpi_hw_resource_type")
	if splitType == C.MPI_COMM_TYPE_SHARED || splitType != C.MPI_UNDEFINED && splitType != C.MPI_COMM_TYPE_HW_UNGUIDED && resource == "mpi_shared_memory" {
		colour = c.core().World().Place().Neighbours[0]
	}
	c.split(made, "SplitHost", colour, key)
	return
}

// subgroup returns a group, of which c must have every member.
func (c *comm) subgroup(h handle) *group {
	g := groupOf(h)
	if strangers := g.where(c.local, false).members; len(strangers) > 0 {
		fail(C.MPI_ERR_GROUP, "rank %d of the world is in the group, and not in the communicator", strangers[0])
	}
	return g
}

//export nempi_Comm_create
func nempi_Comm_create(h, members handle, made ints) (code C.int) {
	defer catch(&code)
	c := commOf(h)
	g, colour := c.subgroup(members), mpi.Undefined
	switch {
	case !g.has(c.local.me):
	case c.sides != nil:
		colour = 0
	default: // the ranks may pass different groups, if those are disjoint
		colour = int(g.members[0])
	}
	c.split(made, "Split", colour, g.rankOf(c.local.me))
	return
}

// subset returns the communicator of some ranks of the job, which are members of c, and alone call this.
func (c *comm) subset(members []int32, tag int) *mpi.Comm {
	ranks := make([]int, len(members))
	for i, member := range members {
		ranks[i] = c.local.rankOf(member)
	}
	part, err := c.Subset(ranks, tag)
	check(err)
	return part
}

//export nempi_Comm_create_group
func nempi_Comm_create_group(h, members handle, tag int, made ints) (code C.int) {
	defer catch(&code)
	c := intracommOf(h)
	g := c.subgroup(members)
	if tag < 0 {
		fail(C.MPI_ERR_TAG, "the tag %d is negative", tag)
	}
	made.setHandle(C.MPI_COMM_NULL)
	if g.has(c.local.me) {
		made.setHandle(c.child(c.subset(g.members, tag)).register())
	}
	return
}

// With a remote group that is not empty, it makes an intercommunicator.
//
//export nempi_Comm_create_from_group
func nempi_Comm_create_from_group(local, remote handle, tag *C.char, hints, handler handle, made ints) (code C.int) {
	defer catch(&code)
	g, world := groupOf(local), process.world
	number := int(crc32.ChecksumIEEE([]byte(text(tag))) & mpi.MaxTag)
	hintsOf(hints)
	e := errorsAreFatal
	if handler != C.MPI_ERRHANDLER_NULL {
		e = errhandlerOf(handler)
	}
	made.setHandle(C.MPI_COMM_NULL)
	if !g.has(world.local.me) {
		return
	}
	var c *comm
	if others := groupOf(remote).members; len(others) > 0 {
		c = world.connect(g, others, number)
	} else {
		c = world.child(world.subset(g.members, number))
	}
	c.handler.Store(e)
	made.setHandle(c.register())
	return
}

func (c *comm) free() {
	c.attributes.clear(c.handle)
	c.unregister()
	_ = c.Free() // it fails only if Go code has freed it too, or if MPI_Comm_idup has not made it
}

//export nempi_Comm_free
func nempi_Comm_free(h ints) (code C.int) {
	defer catch(&code)
	c := commOf(h.handle())
	if c == process.world || c == process.self {
		fail(C.MPI_ERR_COMM, "a predefined communicator cannot be freed")
	}
	c.free()
	h.setHandle(C.MPI_COMM_NULL)
	return
}

//export nempi_Comm_get_name
func nempi_Comm_get_name(h handle, dst *C.char, length ints) (code C.int) {
	defer catch(&code)
	if h == C.MPI_COMM_NULL {
		length.put(putText(dst, C.MPI_MAX_OBJECT_NAME, "MPI_COMM_NULL"))
	} else {
		commOf(h).putName(dst, length)
	}
	return
}

//export nempi_Comm_set_name
func nempi_Comm_set_name(h handle, name *C.char) (code C.int) {
	defer catch(&code)
	commOf(h).setName(text(name))
	return
}

// No hint is used, so those that the program gets back are none.
//
//export nempi_Comm_set_info
func nempi_Comm_set_info(h, hints handle, used ints) (code C.int) {
	defer catch(&code)
	commOf(h)
	hintsOf(hints)
	if used.given() {
		used.setHandle(infos.add(new(info)))
	}
	return
}
