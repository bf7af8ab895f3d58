package halo

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/nempi/nempi/mpi/internal/coll"
	"github.com/nempi/nempi/shmseg"
)

// A host's region is one part for each rank that has rings, in the order of the
// ranks. A rank's part is the rings that it reads, in the order of their writers.
// The host's lowest rank makes the region.

// ticketBytes is room for any ticket of package shmseg.
const ticketBytes = 192

// A grant tells a rank where its part is. The zero grant says that there is no region.
type grant struct {
	at, regionBytes int
	ticket          [ticketBytes]byte
	ticketLength    int
}

// share gives the plan a ring for each of the bundles, and reports whether it did. It
// is collective. If any rank cannot have its region then none has rings, which is no error.
func (p *Plan) share(in, out bundles) (shared bool, err error) {
	part, asking := 0, map[int][]int{}
	for _, b := range in {
		part += ringBytes(b)
	}
	hasRings := len(in)+len(out) > 0
	if hasRings {
		asking[p.lowestOnHost()] = []int{part}
	}
	parts, err := coll.Exchange(p.comm, call, asking)
	if err != nil {
		return false, err
	}

	grants, withdraw := p.offer(parts)
	defer func() {
		withdraw()
		if !shared || !hasRings {
			p.release()
		} else {
			p.region.Seal()
		}
	}()
	granted, err := coll.Exchange(p.comm, call, grants)
	if err != nil {
		return false, err
	}
	var mine grant
	failed := 0
	if hasRings {
		mine = granted[p.lowestOnHost()][0]
		if !p.take(&mine, part) {
			failed = 1
		}
	}
	if failures, err := coll.Sum(p.comm, call, failed); err != nil || failures > 0 {
		return false, err
	}
	err = p.connect(in, out, mine.at)
	return err == nil, err
}

// lowestOnHost is for a rank that shares its host with another of the communicator.
func (p *Plan) lowestOnHost() int {
	hosts := p.comm.Hosts()
	if hosts == nil {
		return 0
	}
	host, _ := hosts.Locate(p.rank())
	return int(hosts.Lowest()[host])
}

// offer makes a region for the parts that ranks have asked this one for, if any, and
// offers it until withdraw is called. It returns a grant for each of those ranks.
func (p *Plan) offer(parts map[int][]int) (grants map[int][]grant, withdraw func()) {
	grants, size := make(map[int][]grant, len(parts)), 0
	for _, rank := range slices.Sorted(maps.Keys(parts)) {
		grants[rank] = []grant{{at: size}}
		size += parts[rank][0]
	}
	place := p.comm.World().Place()
	if size == 0 || !p.open(size, func() (*shmseg.Region, error) { return shmseg.NewRegion(place, size) }) {
		return grants, func() {}
	}
	ticket, withdraw, err := p.region.Offer()
	if err != nil {
		return grants, func() {}
	}
	for _, one := range grants {
		g := &one[0]
		g.regionBytes, g.ticketLength = size, copy(g.ticket[:], ticket)
	}
	return grants, withdraw
}

// take maps the region, and reports whether this rank's part of it has its pages.
// Each rank commits its own, so that they are near it, and charged to it.
func (p *Plan) take(g *grant, part int) bool {
	ctx := cmp.Or(p.comm.Context(), context.Background())
	fetch := func() (*shmseg.Region, error) {
		return shmseg.FetchRegion(ctx, string(g.ticket[:g.ticketLength]), g.regionBytes)
	}
	return g.regionBytes > 0 && (p.region != nil || p.open(g.regionBytes, fetch)) && p.region.Commit(ctx, g.at, part) == nil
}

// open gives the plan the region of size bytes that get returns, and reports whether it did.
func (p *Plan) open(size int, get func() (*shmseg.Region, error)) bool {
	if !mappings.admit(size) {
		return false
	}
	region, err := get()
	if err != nil {
		return false
	}
	mappings.add(region, size)
	p.region = region
	return true
}

// connect lays this rank's rings out from offset at, and tells each writer where its own is.
func (p *Plan) connect(in, out bundles, at int) error {
	world, members := p.comm.World(), p.comm.Members()
	endAt := func(b bundle, at int) end {
		return newEnd(p.region.Bytes()[at:][:ringBytes(b)], b, world.Bell(int(members[b.rank()])))
	}
	offsets := make(map[int][]int, len(in))
	for _, b := range in {
		p.readers = append(p.readers, &reader{end: endAt(b, at)})
		offsets[b.rank()] = []int{at}
		at += ringBytes(b)
	}
	offsets, err := coll.Exchange(p.comm, call, offsets)
	if err != nil {
		return err
	}
	for _, b := range out {
		p.writers = append(p.writers, &writer{end: endAt(b, offsets[b.rank()][0])})
	}
	return nil
}
