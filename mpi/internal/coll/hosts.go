package coll

import (
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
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
	t := tiers{near: r.among(r.hosts.On(host), local), far: r.among(r.hosts.Lowest(), host), rootHost: Everyone}
	if root != Everyone {
		rootHost, rootSeat := r.hosts.Locate(root)
		t.rootHost, t.far.standIn = rootHost, standIn{rootHost, root}
		if rootHost == host {
			t.leader = rootSeat
		}
	}
	t.leads = local == t.leader
	return t
}

// A standIn is a rank that takes the place of one number of a round.
type standIn struct{ number, rank int }

// among returns a round of some of the channel's ranks, of which this is number me.
func (r *round) among(ranks []int32, me int) round {
	part := *r
	part.hosts, part.ranks, part.standIn, part.me, part.size = nil, ranks, standIn{number: nobody}, me, len(ranks)
	return part
}

// up returns the leaders' round, which starts nothing after an error on this host.
func (t *tiers) up() *round {
	t.far.fail(t.near.err)
	return &t.far
}

// down returns this host's round, which starts nothing after an error among the leaders.
func (t *tiers) down() *round {
	t.near.fail(t.far.err)
	return &t.near
}

// adjacentHosts reports whether a reduction may combine each host's ranks first.
func (r *round) adjacentHosts() bool { return r.hosts != nil && r.hosts.Consecutive() }

func (r *round) barrierByHosts() error {
	t := r.tiers(Everyone)
	parent, reach, end := t.near.subtree()
	for child := 1; child < reach && t.near.me+child < end; child *= 2 {
		t.near.receive(nil, t.near.me+child)
	}
	if t.near.send(nil, parent); t.leads {
		t.up().barrier()
	}
	return t.down().bcast(nil, t.leader)
}

func (r *round) bcastByHosts(buf []byte, root int) error {
	t := r.tiers(root)
	if t.leads {
		t.near.fail(t.far.bcast(buf, t.rootHost))
	}
	return t.near.bcast(buf, t.leader)
}

// reduceByHosts combines each host's ranks, and then the hosts. Who leads does
// not change the order of either.
func reduceByHosts[T any](r *round, dst, src []byte, op func(dst, src []T), root int) error {
	t := r.tiers(root)
	if !t.leads {
		reduce(&t.near, nil, src, op, t.leader)
	} else {
		if len(dst) == 0 {
			held := scratch.Get(len(src))
			defer held.Put()
			dst = held.Bytes
		}
		reduce(&t.near, dst, src, op, t.leader)
		reduce(t.up(), dst, dst, op, t.rootHost)
	}
	if root != Everyone {
		return t.down().err
	}
	return t.down().bcast(dst, t.leader)
}

// reduceScatterByHosts combines in the order of reduceByHosts.
func reduceScatterByHosts[T any](r *round, dst, src []byte, op func(dst, src []T)) error {
	t := r.tiers(Everyone)
	blocks := Parts{Block: len(dst)}
	if !t.leads {
		reduce(&t.near, nil, src, op, t.leader)
	} else {
		held := scratch.Get(len(src))
		defer held.Put()
		blocks.Mem = held.Bytes[r.me*len(dst):][:t.near.size*len(dst)]
		reduce(&t.near, held.Bytes, src, op, t.leader)
		reduceScatterAt(t.up(), blocks.Mem, held.Bytes, op, func(host int) int { return r.hosts.Before(host) * len(dst) })
	}
	t.down().scatterDirectly(dst, &blocks, t.leader)
	return t.near.err
}

func (r *round) allgatherByHosts(dst *Parts, src []byte) error {
	t := r.tiers(Everyone)
	if t.leads {
		r.allgatherAsLeader(&t, dst, src)
	} else {
		t.near.send(src, t.leader)
	}
	return t.down().bcast(dst.Mem, t.leader)
}

// allgatherAsLeader fills dst. On their way the parts lie host after host, which
// takes a copy unless that is the order of the ranks.
func (r *round) allgatherAsLeader(t *tiers, dst *Parts, src []byte) {
	mem, order := dst.Mem, r.hosts.Order()
	if !r.hosts.Consecutive() {
		held := scratch.Get(len(mem))
		defer held.Put()
		mem = held.Bytes
	}
	table := scratch.Get((r.size + t.far.size + 2) * layout.For[int]().Size())
	defer table.Put()
	offsets := layout.Elements[int](table.Bytes)
	byRank, byHost := Parts{Mem: mem, Offsets: offsets[:r.size+1]}, Parts{Mem: mem, Offsets: offsets[r.size+1:]}
	byRank.Offsets[0] = 0
	for i, rank := range order {
		byRank.Offsets[i+1] = byRank.Offsets[i] + len(dst.Part(int(rank)))
	}
	for host := range byHost.Offsets {
		byHost.Offsets[host] = byRank.Offsets[r.hosts.Before(host)]
	}
	t.near.gatherDirectly(&Parts{Mem: mem, Offsets: byRank.Offsets[r.hosts.Before(t.far.me):]}, src, t.leader)
	t.up().allgatherByDoubling(&byHost, nobody)
	if !r.hosts.Consecutive() && t.far.err == nil {
		for i, rank := range order {
			place(dst.Part(int(rank)), byRank.Part(i))
		}
	}
}
