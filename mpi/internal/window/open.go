package window

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/memlimit"
	"github.com/nempi/nempi/lmt"
	"github.com/nempi/nempi/mpi/internal/coll"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/shmseg"
	"github.com/nempi/nempi/shmseg/arena"
)

// maxBytes is past any address space, and keeps the sum of a host's parts from overflowing.
const maxBytes = 1 << 48

// A Spec is one rank's arguments to Open.
type Spec struct {
	Call     string
	Elem     *layout.Type // nil if the type holds pointers
	Pointers error        // says so, if Elem is nil
	Length   int
	Allocate bool
	Mem      []byte // the caller's own, unless Allocate is set
}

// A peerSpec is a Spec as the other ranks see it.
type peerSpec struct {
	length, width      int
	sig                layout.Sig
	allocate, pointers bool
	limits             memlimit.Limits
	ref                arena.Ref // of the caller's own memory, if that lies in an arena
	address            uint64    // of the same, in its process
}

func (b *peerSpec) bytes() int { return b.length * b.width }

// page aligns each part's data, as Go does a long slice. Where dst lies a little further into
// its page than src, loads wait for unrelated stores, and Accumulate takes a quarter longer.
const page = 4096

func wholePages(bytes int) int { return (bytes + page - 1) &^ (page - 1) }

// headBytes is the room for a control block and the tickets of that many ranks.
func headBytes(ranks int) int { return wholePages(controlBytes + 4*ranks) }

// span is what the peerSpec's rank takes of its host's region, in a window of that many ranks.
func (b *peerSpec) span(ranks int) int {
	if b.allocate {
		return headBytes(ranks) + wholePages(b.bytes())
	}
	return headBytes(ranks)
}

// mappable reports whether the rank's neighbours can reach its data in place, given a region.
func (b *peerSpec) mappable() bool { return b.allocate || b.ref != 0 || b.bytes() == 0 }

// Open makes a window, which takes over own, a new duplicate of parent. It is collective,
// and succeeds on every rank or on none. Its steps are collectives of parent's, so
// that a rank whose context ends leaves no other waiting.
func Open(parent, own *core.Comm, spec Spec) (*Window, error) {
	own.Serve()
	channel := own.PointToPoint()
	w := &Window{id: own.ID(), rank: channel.Rank(), members: own.Members(), channel: channel}
	s := &state{handle: w, comm: own, channel: channel, engine: channel.Engine(), closed: make(chan struct{})}
	s.calls.none = make(chan struct{}, 1)
	if err := s.build(parent, &spec); err != nil {
		close(s.closed)
		// A rank's failure may have let another finish, and that could write to this one's memory. So it stays listed, and alive.
		if s.checkWhole() == nil {
			err = errors.Join(err, s.release())
		}
		return nil, w.explain(spec.Call, err)
	}
	w.live.Store(s)
	if len(s.neighbours) < len(s.parts) || s.ownIsFar {
		s.serve()
	}
	return w, nil
}

func (s *state) build(parent *core.Comm, spec *Spec) error {
	mine := peerSpec{length: spec.Length, allocate: spec.Allocate, pointers: spec.Elem == nil}
	if spec.Elem != nil {
		mine.width, mine.sig = spec.Elem.Size(), spec.Elem.Sig()
	}
	if spec.Allocate {
		mine.limits = memlimit.Read()
	} else if len(spec.Mem) > 0 {
		mine.ref, mine.address = s.comm.World().Heap().Locate(spec.Mem), lmt.Address(spec.Mem)
	}
	peerSpecs, err := coll.AllgatherValue(parent, spec.Call, mine)
	if err = cmp.Or(err, spec.Pointers); err == nil {
		err = judge(peerSpecs)
	}
	if err != nil {
		return err
	}
	sharers := s.makeParts(peerSpecs)
	s.own.mem = spec.Mem
	var failure error
	if slices.ContainsFunc(peerSpecs, func(b peerSpec) bool { return b.allocate || b.ref != 0 }) {
		withdraw := func() {}
		defer func() { s.seal(withdraw) }()
		if failure, err = s.share(parent, spec.Call, sharers, peerSpecs, &withdraw); err != nil {
			return err
		}
	}
	if s.own.control == nil {
		s.adopt(s.own, new(control), make([]atomic.Int32, len(s.parts)), 0)
	}
	s.connect(peerSpecs)
	// Listed before any rank can return, and name the window in an active message.
	s.comm.World().Services().Add(s.handle.id, s)
	if !spec.Allocate {
		s.markAliases()
	}
	if err := agree(parent, spec.Call, failure); err != nil {
		return err
	}
	return coll.Confirm(parent, spec.Call)
}

// makeParts makes the parts. It returns the ranks of this host if they are to share a region, as some can be reached in place.
func (s *state) makeParts(peerSpecs []peerSpec) (sharers []int) {
	s.parts = make([]part, len(peerSpecs))
	s.own = &s.parts[s.handle.rank]
	world, shared := s.comm.World(), false
	for rank, member := range s.handle.members {
		p, b := &s.parts[rank], &peerSpecs[rank]
		p.window, p.length, p.width = s, b.length, b.width
		if _, neighbour := world.Place().LocalRank(int(member)); neighbour {
			p.bell, p.address = world.Bell(int(member)), b.address
			sharers, shared = append(sharers, rank), shared || b.allocate || b.ref != 0
		}
	}
	if !shared {
		return nil
	}
	return sharers
}

// adopt gives a part its control block. This rank is number index of those that share it.
func (s *state) adopt(p *part, c *control, tickets []atomic.Int32, index int) {
	p.control, p.tickets, p.line = c, tickets, &c.guard.lines[index%guardLines]
	s.neighbours = append(s.neighbours, p)
}

// connect decides how each part is reached.
func (s *state) connect(peerSpecs []peerSpec) {
	for rank := range s.parts {
		switch p, b := &s.parts[rank], &peerSpecs[rank]; {
		case p == s.own:
			p.fast, s.ownIsFar = true, len(s.parts) > 1 && !b.mappable()
		case p.control != nil && b.mappable():
			p.fast = b.allocate
		default:
			p.lane, s.anyFar = &lane{window: s}, true
		}
	}
}

// judge returns what is wrong with the ranks' arguments. Every rank gets the same answer.
func judge(peerSpecs []peerSpec) error {
	for rank, b := range peerSpecs {
		switch first := &peerSpecs[0]; {
		case b.pointers:
			return errs.New(errs.PointerType, "rank %d's element type holds pointers", rank)
		case b.allocate != first.allocate:
			return errs.New(errs.Arg, "of ranks 0 and %d, one called Allocate and the other Create", rank)
		case b.sig != first.sig || b.width != first.width:
			return errs.New(errs.TypeMismatch, "rank 0's elements are %d bytes of %v, and rank %d's are %d bytes of %v; use one type on every rank",
				first.width, first.sig, rank, b.width, b.sig)
		case b.length < 0:
			return errs.New(errs.Arg, "rank %d's length, %d, is negative", rank, b.length)
		case b.length > maxBytes/max(b.width, 1):
			return errs.New(errs.Arg, "rank %d's %d elements of %d bytes are more than any memory holds", rank, b.length, b.width)
		}
	}
	return fit(peerSpecs)
}

// fit checks the ranks that draw on each pool of memory against what it has left.
func fit(peerSpecs []peerSpec) error {
	drawn := map[uint64]int{}
	for rank := range peerSpecs {
		b := &peerSpecs[rank]
		for kind, limit := range b.limits {
			if limit.Pool == 0 {
				continue
			}
			drawn[limit.Pool] += b.span(len(peerSpecs))
			if drawn[limit.Pool] > limit.Free {
				return errs.New(errs.Arg, "the window needs at least %d bytes of rank %d's %v, which has %d bytes of memory left",
					drawn[limit.Pool], rank, memlimit.Kind(kind), limit.Free)
			}
		}
	}
	return nil
}

// A word is a short text that ranks can exchange: a ticket, or a failure.
type word [192]byte

func wordOf(text string) (w word) {
	copy(w[:], text)
	return w
}

func (w *word) String() string { return string(bytes.TrimRight(w[:], "\x00")) }

// share lays the sharers' control blocks and allocated data in one region, which the
// first of them makes and offers until *withdraw is called. Whatever fails here, it takes
// part in the exchange. Only if that fails does it return err.
func (s *state) share(parent *core.Comm, call string, sharers []int, peerSpecs []peerSpec, withdraw *func()) (failure, err error) {
	w, size, ticket := s.handle, 0, ""
	for _, rank := range sharers {
		size += peerSpecs[rank].span(len(peerSpecs))
	}
	first := len(sharers) > 0 && sharers[0] == w.rank
	if first {
		w.region, failure = shmseg.NewRegion(s.comm.World().Place(), size)
		if failure == nil && len(sharers) > 1 {
			var stop func()
			if ticket, stop, failure = w.region.Offer(); failure == nil {
				*withdraw = stop
			}
		}
	}
	tickets, err := coll.AllgatherValue(parent, call, wordOf(ticket))
	if err != nil || failure != nil || len(sharers) == 0 {
		return failure, err
	}
	ctx := cmp.Or(parent.Context(), context.Background())
	if !first {
		ticket = tickets[sharers[0]].String()
		if ticket == "" {
			return nil, nil // the first has failed, and will say why
		}
		w.region, failure = shmseg.FetchRegion(ctx, ticket, size)
		if failure != nil {
			return failure, nil
		}
	}
	return s.place(ctx, sharers, peerSpecs), nil
}

// place finds the sharers' parts in the region and the arenas.
func (s *state) place(ctx context.Context, sharers []int, peerSpecs []peerSpec) (err error) {
	region, head, index, at := s.handle.region, headBytes(len(peerSpecs)), slices.Index(sharers, s.handle.rank), 0
	for _, rank := range sharers {
		p, b := &s.parts[rank], &peerSpecs[rank]
		mem := region.Bytes()[at:][:b.span(len(peerSpecs))]
		s.adopt(p, &layout.Elements[control](mem[:controlBytes])[0], layout.Elements[atomic.Int32](mem[controlBytes:][:4*len(peerSpecs)]), index)
		if b.allocate {
			p.mem = mem[head:][:b.bytes():b.bytes()]
		}
		if p == s.own {
			// Each commits its own, so that the pages are near it, and charged to it.
			err = region.Commit(ctx, at, len(mem))
		} else if b.ref != 0 {
			p.mem, err = s.comm.World().Heap().Resolve(b.ref, b.bytes())
			if err != nil {
				err = fmt.Errorf("reaching rank %d's slice: %w", rank, err)
			}
		}
		if err != nil {
			return err
		}
		at += len(mem)
	}
	return nil
}

func (s *state) seal(withdraw func()) {
	withdraw()
	if region := s.handle.region; region != nil {
		region.Seal()
	}
}

// agree returns an error on every rank if any has a failure.
func agree(parent *core.Comm, call string, failure error) error {
	var mine word
	if failure != nil {
		mine = wordOf(failure.Error())
	}
	words, err := coll.AllgatherValue(parent, call, mine)
	if err = cmp.Or(err, failure); err != nil {
		return err
	}
	for rank := range words {
		if text := words[rank].String(); text != "" {
			return fmt.Errorf("rank %d failed: %s", rank, text)
		}
	}
	return nil
}
