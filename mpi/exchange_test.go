package mpi_test

import (
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
)

func (t *collectiveTrial) exchanged() {
	me := t.c.Rank()
	// One rank in four sends nothing, and its map is nil.
	sends := func(from, to int) bool { return (from+t.turn)%4 != 0 && (from+2*to+t.turn)%5 != 0 }
	var out map[int][]uint64
	for to, part := range cut(t.Input(me, colltest.Sum(t.uneven(me))), t.uneven(me)) {
		if sends(me, to) {
			if out == nil {
				out = map[int][]uint64{}
			}
			out[to] = part
		}
	}
	in := ok(mpi.Exchange(t.c, out))
	for from, want := range cut(t.Transposed(me, t.uneven), t.coming()) {
		got, found := in[from]
		must.Equal(sends(from, me), found, "whether rank %d has sent", from)
		if delete(in, from); found {
			t.expect("Exchange", from, want, got)
		}
	}
	must.Empty(in)
}

func (t *collectiveTrial) shuffled() {
	me, counts, head := t.c.Rank(), t.uneven(t.turn), []uint64{7, 8}
	owner := func(v uint64) int { return int(v >> 40 % uint64(t.c.Size())) }
	dst, src := slices.Clone(head), t.Input(me, counts[me])
	if t.inPlace { // src lies where the result will
		dst = append(slices.Grow(dst, 2*t.n), src...)
		dst, src = dst[:len(head)], dst[len(head):]
	}
	asked := []uint64{}
	got := ok(mpi.Shuffle(t.c, dst, src, func(v uint64) int {
		asked = append(asked, v)
		return owner(v)
	}))
	t.expect("Shuffle", 0, slices.Concat(head, slices.DeleteFunc(t.Gathered(counts), func(v uint64) bool { return owner(v) != me })), got)
	t.expect("what Shuffle asked about", 0, t.Input(me, counts[me]), asked)
}

func TestExchangesInARowKeepTheirMessagesApart(t *testing.T) {
	const size, rounds = 5, 40
	everywhere(t, size, func(c *mpi.Comm) {
		me, random := c.Rank(), rand.New(rand.NewPCG(1, 2))
		for round := range rounds {
			out, want := map[int][]int{}, map[int][]int{}
			for range random.IntN(3 * size) {
				from, to, n := random.IntN(size), random.IntN(size), []int{0, 1, 1, 9, 9, 2100}[random.IntN(6)]
				if from == me {
					out[to] = slices.Repeat([]int{round*size + from}, n)
				}
				if to == me {
					want[from] = slices.Repeat([]int{round*size + from}, n)
				}
			}
			if random.IntN(size) == me { // it falls behind
				for range 20 {
					runtime.Gosched()
				}
			}
			must.True(maps.EqualFunc(want, ok(mpi.Exchange(c, out)), slices.Equal), "round %d", round)
		}
	})
}

func TestExchangeAndShuffleMoveElementsOfNoSize(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) error {
		me, peer := c.Rank(), 1-c.Rank()
		must.Len(ok(mpi.Shuffle(c, nil, make([]struct{}, 3+me), func(struct{}) int { return peer })), 3+peer)
		must.Contains(ok(mpi.Exchange(c, map[int][]struct{}{peer: make([]struct{}, 3)})), peer)
		return nil
	})
}

func TestAnExchangeOfOtherKindsHangsNobody(t *testing.T) {
	everywhere(t, 4, func(c *mpi.Comm) {
		me, next := c.Rank(), (c.Rank()+1)%4
		for _, n := range []int{1, 3000} {
			var err error
			if me == 1 {
				err = errOf(mpi.Exchange(c, map[int][]float64{next: make([]float64, n)}))
			} else {
				err = errOf(mpi.Exchange(c, map[int][]int64{next: make([]int64, n), 1: make([]int64, n)}))
			}
			if me == 1 || me == 2 {
				mustNameTheCall(map[string]error{"Exchange": err}, mpi.ErrTypeMismatch)
			} else {
				must.NoError(err)
			}
			must.Equal(map[int][]int{(me + 3) % 4: {n}}, ok(mpi.Exchange(c, map[int][]int{next: {n}})))
		}
	})
}

func TestExchangeSendsFewMessagesAmongManyRanks(t *testing.T) {
	size := 256
	if testing.Short() {
		size = 64
	}
	colltest.Run(t, core.Local{Size: size}, func(comm *core.Comm) {
		world := (*mpi.Comm)(comm)
		me := world.Rank()
		out, want := map[int][]int{}, map[int][]int{}
		for _, by := range []int{1, 8, 30, size - 30, size - 8, size - 1} {
			out[(me+by)%size], want[(me+by)%size] = []int{me}, []int{(me + by) % size}
		}
		for i, c := range []*mpi.Comm{world, withoutGroup(world)} {
			before := c.Stats().Sent
			must.Equal(want, ok(mpi.Exchange(c, out)))
			must.LessOrEqual(c.Stats().Sent-before, int64(40), "communicator %d", i)
		}
	})
}

// withoutGroup is the second result of groupsOf, for many ranks: only two of them use up their slots.
func withoutGroup(c *mpi.Comm) *mpi.Comm {
	if c.Rank() < 2 {
		groupsOf(ok(c.Subset([]int{0, 1}, 0)))
	}
	none := ok(c.Dup())
	must.Nil((*core.Comm)(none).Group())
	return none
}
