package coll

import (
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/spec"
)

const (
	// leaderBlock is the longest block of a Gather or a Scatter that goes through
	// leaders. Past it, their copies cost more than the messages that they save.
	leaderBlock = 4 << 10

	// leaderBytes is the most that one host may have for another in an Alltoall
	// through leaders. BenchmarkLeaders shows where both lie.
	leaderBytes = 32 << 10
)

// tiers is a round cut in two: one among the ranks of this host, and one among
// the hosts' leaders, which alone use the network. Two ranks meet in only one of
// them, so both keep the round's tag.
type tiers struct {
	near, far round
	leader    int  // this host's, as a number of near
	leads     bool // far may be used only if this is set
	rootHost  int  // as a number of far, or Everyone
}

// tiers makes the root the leader of its host, and the lowest rank that of every other.
func (r *round) tiers(root int) tiers {
	host, local := r.hosts.Locate(r.me)
	t := tiers{near: r.among(r.hosts.On(host), local), far: r.among(r.hosts.Lowest(), host), rootHost: spec.Everyone}
	if root != spec.Everyone {
		rootHost, rootLocal := r.hosts.Locate(root)
		t.rootHost, t.far.standIn = rootHost, standIn{rootHost, root}
		if rootHost == host {
			t.leader = rootLocal
		}
	}
	t.leads = local == t.leader
	return t
}

// adjacentHosts reports whether a reduction may combine each host's ranks first.
func (r *round) adjacentHosts() bool { return r.hosts != nil && r.hosts.Consecutive() }

// byHost divides mem, which has a block for each rank, host after host, into a part for each host.
func (r *round) byHost(mem []byte, block int) spec.Parts {
	offsets := r.offsets(len(r.hosts.Lowest()), func(host int) int { return len(r.hosts.On(host)) * block })
	return spec.Parts{Mem: mem, Elem: r.elem, Offsets: offsets}
}

// inHostOrder returns where the blocks of mem may lie host after host: mem itself, if that is the order of the ranks.
func (r *round) inHostOrder(mem []byte) []byte {
	if r.hosts.Consecutive() {
		return mem
	}
	return r.borrow(len(mem))
}

// toHostOrder copies each rank's block to its place in the result of inHostOrder.
func (r *round) toHostOrder(src []byte) []byte {
	sorted, block := r.inHostOrder(src), len(src)/r.size
	for i := 0; i < r.size && !r.hosts.Consecutive(); i++ {
		r.copy(sorted[i*block:], src[int(r.hosts.Order()[i])*block:][:block])
	}
	return sorted
}

// fromHostOrder is the reverse of toHostOrder.
func (r *round) fromHostOrder(dst, sorted []byte) {
	block := len(dst) / r.size
	for i := 0; i < r.size && !r.hosts.Consecutive(); i++ {
		r.copy(dst[int(r.hosts.Order()[i])*block:], sorted[i*block:][:block])
	}
}

func (r *round) barrierByHosts() {
	t := r.tiers(spec.Everyone)
	parent, reach, end := t.near.subtree()
	for child := 1; child < reach && t.near.me+child < end; child *= 2 {
		t.near.receive(nil, t.near.me+child)
	}
	t.near.send(nil, parent)
	if t.leads {
		t.far.barrier()
	}
	t.near.bcast(nil, t.leader)
}

func (r *round) bcastByHosts(buf []byte, root int) {
	t := r.tiers(root)
	if t.leads {
		t.far.bcast(buf, t.rootHost)
	}
	t.near.bcast(buf, t.leader)
}

// reduceByHosts combines each host's ranks, and then the hosts. Who leads does
// not change the order of either.
func (r *round) reduceByHosts(dst, src []byte, root int) {
	t := r.tiers(root)
	if t.leads {
		if len(dst) == 0 {
			dst = r.borrow(len(src))
		}
		t.near.reduce(dst, src, t.leader)
		t.far.reduce(dst, dst, t.rootHost)
	} else {
		t.near.reduce(nil, src, t.leader)
	}
	if root == spec.Everyone {
		t.near.bcast(dst, t.leader)
	}
}

// reduceScatterByHosts combines in the order of reduceByHosts.
func (r *round) reduceScatterByHosts(dst []byte, src *spec.Parts) {
	t := r.tiers(spec.Everyone)
	var parts spec.Parts
	if t.leads {
		sum, at := r.borrow(len(src.Mem)), func(host int) int { return src.Offset(r.hosts.Before(host)) }
		t.near.reduce(sum, src.Mem, t.leader)
		t.far.reduceScatterAt(sum[at(t.far.me):at(t.far.me+1)], sum, at)
		parts = src.From(r.me, sum)
	} else {
		t.near.reduce(nil, src.Mem, t.leader)
	}
	t.near.moveDirectly(spec.Scatter, r.whole(dst), &parts, t.leader, 0)
}

// allgatherByHosts has the parts lie host after host on their way.
func (r *round) allgatherByHosts(dst *spec.Parts, src []byte) {
	t, order := r.tiers(spec.Everyone), r.hosts.Order()
	var byRank, near spec.Parts
	if t.leads {
		byRank = spec.Parts{Mem: r.inHostOrder(dst.Mem), Elem: r.elem, Offsets: r.offsets(r.size, func(i int) int { return dst.Size(int(order[i])) })}
		near = byRank.From(r.hosts.Before(t.far.me), byRank.Mem)
	}
	t.near.moveDirectly(spec.Gather, &near, r.whole(src), t.leader, 0)
	if t.leads {
		offsets := r.offsets(t.far.size, func(host int) int { return len(byRank.Span(r.hosts.Before(host), r.hosts.Before(host+1))) })
		t.far.allgatherByDoubling(&spec.Parts{Mem: byRank.Mem, Offsets: offsets}, nobody)
		for i := 0; i < r.size && !r.hosts.Consecutive(); i++ {
			r.copy(dst.Part(int(order[i])), byRank.Part(i))
		}
	}
	t.near.bcast(dst.Mem, t.leader)
}

// ownHost returns a leader's room for its host's blocks. The root's is within sorted, which has them all.
func (r *round) ownHost(t *tiers, sorted []byte, block int) spec.Parts {
	near := spec.Parts{Elem: r.elem, Block: block}
	if t.leads && t.far.me == t.rootHost {
		near.Mem = sorted[r.hosts.Before(t.far.me)*block:][:t.near.size*block]
	} else if t.leads {
		near.Mem = r.borrow(t.near.size * block)
	}
	return near
}

func (r *round) gatherByHosts(dst, src []byte, root int) {
	t, block, sorted := r.tiers(root), len(src), r.inHostOrder(dst)
	near := r.ownHost(&t, sorted, block)
	t.near.gather(&near, r.whole(src), t.leader)
	switch {
	case !t.leads:
	case t.far.byTree(block):
		t.far.gatherByTree(sorted, near.Mem, t.rootHost, func(host int) int { return len(r.hosts.On(host)) * block })
	default:
		hosts := r.byHost(sorted, block)
		t.far.moveDirectly(spec.Gather, &hosts, r.whole(near.Mem), t.rootHost, 0)
	}
	r.fromHostOrder(dst, sorted)
}

func (r *round) scatterByHosts(dst, src []byte, root int) {
	t, block, sorted := r.tiers(root), len(dst), r.toHostOrder(src)
	near := r.ownHost(&t, sorted, block)
	switch {
	case !t.leads:
	case t.far.byTree(block):
		t.far.scatterByTree(near.Mem, sorted, t.rootHost, func(host int) int { return len(r.hosts.On(host)) * block })
	default:
		hosts := r.byHost(sorted, block)
		t.far.moveDirectly(spec.Scatter, r.whole(near.Mem), &hosts, t.rootHost, 0)
	}
	t.near.scatter(r.whole(dst), &near, t.leader)
}

// leadersRepay reports whether an Alltoall of such blocks is short enough to go through leaders. With
// many hosts of few ranks it is not: a message for each host is then more than Bruck's relay takes.
func (r *round) leadersRepay(block int) bool {
	most := r.hosts.Most()
	return block*most*most <= leaderBytes && (block > relayBlock || len(r.hosts.Lowest()) <= window*most)
}

// alltoallByHosts sends one message for each pair of hosts. A leader's out has a row for
// each of its host's ranks, and a column for each rank; its in is the other way round.
func (r *round) alltoallByHosts(dst, src []byte) {
	t, block, row := r.tiers(spec.Everyone), len(src)/r.size, len(src)
	from, to := r.toHostOrder(src), r.inHostOrder(dst)
	if !t.leads {
		t.near.exchange(to, t.leader, from, t.leader)
		r.fromHostOrder(dst, to)
		return
	}
	locals := t.near.size
	out, in := spec.Parts{Mem: r.borrow(locals * row), Elem: r.elem, Block: row}, r.byHost(r.borrow(locals*row), locals*block)
	t.near.moveDirectly(spec.Gather, &out, r.whole(from), t.leader, 0)
	forHost := func(host int) layout.Buffer {
		return r.strided(out.Mem[r.hosts.Before(host)*block:], locals, len(r.hosts.On(host))*block, row)
	}
	for distance := 1; distance < t.far.size; distance++ {
		sender, receiver := t.far.wrap(t.far.me-distance), t.far.wrap(t.far.me+distance)
		t.far.startReceive(in.Buffer(sender), sender)
		t.far.startSend(forHost(receiver), receiver)
		if distance%window == 0 {
			r.join()
		}
	}
	r.copyBuffer(in.Buffer(t.far.me), forHost(t.far.me))
	r.join()
	forLocal := func(local int) layout.Buffer { return r.strided(in.Mem[local*block:], r.size, block, locals*block) }
	for local := 1; local < locals; local++ {
		t.near.startSend(forLocal(local), local)
	}
	r.copyBuffer(r.dense(to), forLocal(0))
	r.join()
	r.fromHostOrder(dst, to)
}
