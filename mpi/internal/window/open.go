package window

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/memlimit"
	"github.com/nempi/nempi/mpi/internal/coll"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/shmseg"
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

// A ballot is a Spec as the other ranks see it.
type ballot struct {
	length, width      int
	sig                layout.Sig
	allocate, pointers bool
	limits             memlimit.Limits
}

func (b *ballot) bytes() int { return b.length * b.width }

// span is what the ballot's rank takes of its host's region.
func (b *ballot) span() int { return controlBytes + (b.bytes()+hw.Apart-1)&^(hw.Apart-1) }

// Open makes a window, which takes over the communicator. It is collective, and
// succeeds on every rank or on none.
func Open(comm *core.Comm, spec Spec) (*Window, error) {
	w := &Window{id: comm.ID(), rank: comm.PointToPoint().Rank(), members: comm.Members()}
	s := &state{handle: w, comm: comm, channel: comm.PointToPoint(), engine: comm.PointToPoint().Engine(), closed: make(chan struct{})}
	if err := s.build(&spec); err != nil {
		return nil, w.explain(spec.Call, errors.Join(err, s.release()))
	}
	w.live.Store(s)
	if s.served = len(s.neighbours) < len(s.parts); s.served {
		s.serving.Go(s.serve)
	}
	return w, nil
}

func (s *state) build(spec *Spec) error {
	mine := ballot{length: spec.Length, allocate: spec.Allocate, pointers: spec.Elem == nil}
	if spec.Elem != nil {
		mine.width, mine.sig = spec.Elem.Size(), spec.Elem.Sig()
	}
	if spec.Allocate {
		mine.limits = memlimit.Read()
	}
	ballots, err := coll.AllgatherValue(s.comm, spec.Call, mine)
	if err = cmp.Or(err, spec.Pointers); err == nil {
		err = judge(ballots)
	}
	if err != nil {
		return err
	}
	s.parts = make([]part, len(ballots))
	s.own = &s.parts[s.handle.rank]
	var near []int
	for rank, member := range s.handle.members {
		p := &s.parts[rank]
		p.length, p.width = ballots[rank].length, mine.width
		if _, neighbour := s.comm.World().Place().LocalRank(int(member)); p == s.own || neighbour && spec.Allocate {
			near, s.neighbours = append(near, rank), append(s.neighbours, p)
			p.bell = s.comm.World().Bell(int(member))
		} else {
			p.lane = new(lane)
		}
	}
	var failure error
	if spec.Allocate {
		withdraw := func() {}
		failure = s.share(near, ballots, &withdraw)
		defer s.seal(withdraw)
	} else {
		s.own.mem, s.own.control = spec.Mem, new(control)
	}
	// Listed before any rank can return, and name the window in an active message.
	s.comm.World().Services().Add(s.handle.id, s)
	return s.agree(spec.Call, failure)
}

// judge returns what is wrong with the ranks' arguments. Every rank gets the same answer.
func judge(ballots []ballot) error {
	for rank, b := range ballots {
		switch first := &ballots[0]; {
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
	return fit(ballots)
}

// fit checks the ranks that draw on each pool of memory against what it has left.
func fit(ballots []ballot) error {
	drawn := map[uint64]int{}
	for rank := range ballots {
		b := &ballots[rank]
		for kind, limit := range b.limits {
			if limit.Pool == 0 {
				continue
			}
			if drawn[limit.Pool] += b.span(); drawn[limit.Pool] > limit.Free {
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

// share lays the near ranks' parts in one region, which the first of them makes
// and offers until *withdraw is called. Whatever fails, it takes part in the exchange.
func (s *state) share(near []int, ballots []ballot, withdraw *func()) (err error) {
	w, size, ticket := s.handle, 0, ""
	for _, rank := range near {
		size += ballots[rank].span()
	}
	if near[0] == w.rank {
		if w.region, err = shmseg.NewRegion(s.comm.World().Place(), size); err == nil && len(near) > 1 {
			var stop func()
			if ticket, stop, err = w.region.Offer(); err == nil {
				*withdraw = stop
			}
		}
	}
	tickets, exchangeErr := coll.AllgatherValue(s.comm, "Allocate", wordOf(ticket))
	if err = cmp.Or(err, exchangeErr); err != nil {
		return err
	}
	if near[0] != w.rank {
		if ticket = tickets[near[0]].String(); ticket == "" {
			return nil // the first has failed, and will say why
		}
		if w.region, err = shmseg.FetchRegion(ticket, size); err != nil {
			return err
		}
	}
	mem, at := w.region.Bytes(), 0
	for _, rank := range near {
		p, b := &s.parts[rank], &ballots[rank]
		p.control = &layout.Elements[control](mem[at : at+controlBytes])[0]
		p.mem = mem[at+controlBytes:][:b.bytes():b.bytes()]
		if p == s.own {
			// Each commits its own, so that the pages are near it, and charged to it.
			err = w.region.Commit(at, b.span())
		}
		at += b.span()
	}
	return err
}

func (s *state) seal(withdraw func()) {
	withdraw()
	if region := s.handle.region; region != nil {
		region.Seal()
	}
}

// agree returns an error on every rank if any has a failure.
func (s *state) agree(call string, failure error) error {
	var mine word
	if failure != nil {
		mine = wordOf(failure.Error())
	}
	words, err := coll.AllgatherValue(s.comm, call, mine)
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
