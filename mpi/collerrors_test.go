package mpi_test

import (
	"errors"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
)

// everyCollective makes each call with good arguments for two ranks, and returns the errors.
func everyCollective[T any](c *mpi.Comm) map[string]error {
	var v T
	one, other, two, pair, counts, op := make([]T, 1), make([]T, 1), make([]T, 2), make([]T, 2), []int{1, 1}, func(_, _ []T) {}
	in, out := evenViews(two, 2), evenViews(pair, 2)
	return map[string]error{
		"Bcast":               mpi.Bcast(c, one, 0),
		"BcastView":           mpi.BcastView(c, all(one), 0),
		"BcastValue":          errOf(mpi.BcastValue(c, v, 0)),
		"BcastAppend":         errOf(mpi.BcastAppend(c, nil, one, 0)),
		"Reduce":              mpi.Reduce(c, one, other, op, 0),
		"Allreduce":           mpi.Allreduce(c, one, other, op),
		"AllreduceValue":      errOf(mpi.AllreduceValue(c, v, op)),
		"Scan":                mpi.Scan(c, one, other, op),
		"Exscan":              mpi.Exscan(c, one, other, op),
		"ExscanValue":         errOf(mpi.ExscanValue(c, v, op)),
		"ReduceScatterBlock":  mpi.ReduceScatterBlock(c, one, two, op),
		"Gather":              mpi.Gather(c, two, one, 0),
		"Gatherv":             mpi.Gatherv(c, two, counts, one, 0),
		"GatherAppend":        errOf2(mpi.GatherAppend(c, nil, one, 0)),
		"Scatter":             mpi.Scatter(c, one, two, 0),
		"Scatterv":            mpi.Scatterv(c, one, two, counts, 0),
		"Allgather":           mpi.Allgather(c, two, one),
		"Allgatherv":          mpi.Allgatherv(c, two, counts, one),
		"AllgatherValue":      errOf(mpi.AllgatherValue(c, v)),
		"AllgatherAppend":     errOf2(mpi.AllgatherAppend(c, nil, one)),
		"Alltoall":            mpi.Alltoall(c, two, pair),
		"Alltoallv":           mpi.Alltoallv(c, two, counts, pair, counts),
		"AlltoallAppend":      errOf2(mpi.AlltoallAppend(c, nil, pair, counts)),
		"GatherView":          mpi.GatherView(c, in, all(one), 0),
		"ScatterView":         mpi.ScatterView(c, all(one), out, 0),
		"AllgatherView":       mpi.AllgatherView(c, in, all(one)),
		"AlltoallView":        mpi.AlltoallView(c, in, out),
		"ReduceScatter":       mpi.ReduceScatter(c, one, two, counts, op),
		"Exchange":            errOf(mpi.Exchange(c, map[int][]T{0: one})),
		"Shuffle":             errOf(mpi.Shuffle(c, nil, one, func(T) int { return 0 })),
		"IgatherView":         errOf(mpi.IgatherView(c, in, all(one), 0).Wait()),
		"IscatterView":        errOf(mpi.IscatterView(c, all(one), out, 0).Wait()),
		"IallgatherView":      errOf(mpi.IallgatherView(c, in, all(one)).Wait()),
		"IalltoallView":       errOf(mpi.IalltoallView(c, in, out).Wait()),
		"IreduceScatter":      errOf(mpi.IreduceScatter(c, one, two, counts, op).Wait()),
		"Ibcast":              errOf(mpi.Ibcast(c, one, 0).Wait()),
		"IbcastView":          errOf(mpi.IbcastView(c, all(one), 0).Wait()),
		"Ireduce":             errOf(mpi.Ireduce(c, one, other, op, 0).Wait()),
		"Iallreduce":          errOf(mpi.Iallreduce(c, one, other, op).Wait()),
		"Iscan":               errOf(mpi.Iscan(c, one, other, op).Wait()),
		"Iexscan":             errOf(mpi.Iexscan(c, one, other, op).Wait()),
		"IreduceScatterBlock": errOf(mpi.IreduceScatterBlock(c, one, two, op).Wait()),
		"Igather":             errOf(mpi.Igather(c, two, one, 0).Wait()),
		"Igatherv":            errOf(mpi.Igatherv(c, two, counts, one, 0).Wait()),
		"Iscatter":            errOf(mpi.Iscatter(c, one, two, 0).Wait()),
		"Iscatterv":           errOf(mpi.Iscatterv(c, one, two, counts, 0).Wait()),
		"Iallgather":          errOf(mpi.Iallgather(c, two, one).Wait()),
		"Iallgatherv":         errOf(mpi.Iallgatherv(c, two, counts, one).Wait()),
		"Ialltoall":           errOf(mpi.Ialltoall(c, two, pair).Wait()),
		"Ialltoallv":          errOf(mpi.Ialltoallv(c, two, counts, pair, counts).Wait()),
	}
}

// evenViews cuts s into n views of one length.
func evenViews[T any](s []T, n int) []mpi.View {
	views := make([]mpi.View, n)
	for i := range views {
		views[i] = mpi.Whole(s[i*(len(s)/n):][:len(s)/n])
	}
	return views
}

func mustNameTheCall(failures map[string]error, kind error) {
	for name, err := range failures {
		must.ErrorIs(err, kind, name)
		must.ErrorContains(err, "mpi: "+name+": ")
	}
}

func TestCollectivesRefuseBadCommunicatorsAndPointers(t *testing.T) {
	run(t, 2, func(world *mpi.Comm) error {
		mustNameTheCall(everyCollective[string](world), mpi.ErrPointerType)
		freed := ok(world.Dup())
		for name, err := range everyCollective[int](freed) {
			must.NoError(err, name)
		}
		must.NoError(freed.Free())
		for c, kind := range map[*mpi.Comm]error{freed: mpi.ErrClosed, nil: mpi.ErrArg, {}: mpi.ErrArg} {
			mustNameTheCall(everyCollective[int](c), kind)
			mustNameTheCall(map[string]error{
				"Barrier": c.Barrier(), "Ibarrier": errOf(c.Ibarrier().Wait()), "Free": c.Free(), "Dup": errOf(c.Dup()),
				"Split": errOf(c.Split(0, 0)), "SplitHost": errOf(c.SplitHost()), "Cart": errOf(c.Cart([]int{0}, nil)),
				"Subset": errOf(c.Subset([]int{0, 1}, 0)), "Agree": c.Agree(nil),
			}, kind)
			must.ErrorIs(mpi.SendValue(c, 1, 0, 0), kind)
		}
		must.ErrorIs(world.Free(), mpi.ErrArg)
		return world.Barrier()
	})
}

func TestBadArgumentsToCollectivesWriteNothing(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) error {
		before, me, ones := []int{1, 2, 3, 4, 5, 6, 7, 8}, c.Rank(), []int{1, 1}
		a, b := slices.Clone(before), slices.Clone(before)
		halves := func(s []int) []mpi.View { return evenViews(s, 2) }
		bad := mpi.Strided(a, 5, 1, 2)
		for text, err := range map[string]error{
			"Bcast: root -1":                          mpi.Bcast(c, a, -1),
			"Reduce: root 2":                          mpi.Reduce(c, a, b, mpi.Sum, 2),
			"Gather: root -3":                         mpi.Gather(c, a, b[:4], mpi.ProcNull),
			"Scatterv: root 2":                        mpi.Scatterv(c, a[:1], b[:2], ones, 2),
			"BcastAppend: root 2":                     errOf(mpi.BcastAppend(c, a[:0], b, 2)),
			"GatherAppend: root 2":                    errOf2(mpi.GatherAppend(c, a[:0], b, 2)),
			"BcastView: strided view":                 mpi.BcastView(c, mpi.Strided(a, 5, 1, 2), 0),
			"Allreduce: the Op is nil":                mpi.Allreduce(c, a, b, nil),
			"Iscan: the Op is nil":                    errOf(mpi.Iscan(c, a, b, nil).Wait()),
			"Allreduce: dst has 7 elements":           mpi.Allreduce(c, a[1:], b, mpi.Sum),
			"Reduce: dst has 0 elements":              mpi.Reduce(c, nil, b, mpi.Sum, me),
			"Allreduce: dst overlaps":                 mpi.Allreduce(c, a[1:], a[:7], mpi.Sum),
			"Exscan: dst overlaps":                    mpi.Exscan(c, a[:7], a[1:], mpi.Sum),
			"ReduceScatterBlock: src has 8":           mpi.ReduceScatterBlock(c, a[:3], b, mpi.Sum),
			"ReduceScatterBlock: dst and src overlap": mpi.ReduceScatterBlock(c, a[1:5], a, mpi.Sum),
			"Gather: dst has 7 elements":              mpi.Gather(c, a[1:], b[:3], me),
			"Scatter: src has 8 elements":             mpi.Scatter(c, a[:2], b, me),
			"Scatter: dst and src overlap":            mpi.Scatter(c, a[2:6], a, me),
			"Allgather: dst and src overlap":          mpi.Allgather(c, a[:2], a[1-me:][:1]),
			"Alltoall: dst overlaps":                  mpi.Alltoall(c, a, a),
			"Alltoall: src has 3 elements":            mpi.Alltoall(c, a[:3], b[:3]),
			"Alltoall: dst has 2 elements":            mpi.Alltoall(c, a[:2], b),
			"Gatherv: counts has 1 entries":           mpi.Gatherv(c, a, []int{8}, b, me),
			"Scatterv: counts[0] is -1":               mpi.Scatterv(c, a, b, []int{-1, 9}, me),
			"Allgatherv: counts add up to 2":          mpi.Allgatherv(c, a, ones, b[:1]),
			"Allgatherv: src has 2 elements":          mpi.Allgatherv(c, a[:2], ones, b[:2]),
			"Allgatherv: counts[1] is 92":             mpi.Allgatherv(c, a, []int{1, math.MaxInt}, b[:1]),
			"Alltoallv: dst overlaps":                 mpi.Alltoallv(c, a[:2], ones, a[1:3], ones),
			"Alltoallv: this rank sends itself 1":     mpi.Alltoallv(c, a, []int{4, 4}, b[:2], ones),
			"AlltoallAppend: sendCounts has 0":        errOf2(mpi.AlltoallAppend(c, a[:0], b, nil)),
			"Split: color -1":                         errOf(c.Split(-1, 0)),

			"GatherView: root 2":                    mpi.GatherView(c, halves(a), all(b[:4]), 2),
			"IscatterView: root -1":                 errOf(mpi.IscatterView(c, all(a[:4]), halves(b), -1).Wait()),
			"GatherView: dst has 1 views":           mpi.GatherView(c, halves(a)[:1], all(b[:4]), me),
			"ScatterView: src has 0 views":          mpi.ScatterView(c, all(a), nil, me),
			"AllgatherView: dst has 3 views":        mpi.AllgatherView(c, append(halves(a), all(a[:0])), all(b[:4])),
			"IalltoallView: src has 1 views":        errOf(mpi.IalltoallView(c, halves(a), halves(b)[1:]).Wait()),
			"GatherView: strided view":              mpi.GatherView(c, nil, bad, 1-me),
			"ScatterView: strided view":             mpi.ScatterView(c, bad, nil, 1-me),
			"AllgatherView: dst[1]: strided view":   mpi.AllgatherView(c, []mpi.View{all(a[:4]), bad}, all(b[:4])),
			"AlltoallView: src[0]: ":                mpi.AlltoallView(c, halves(a), []mpi.View{mpi.Picked(b, []int{0, 1, 2, 8}), all(b[:4])}),
			"GatherView: this rank sends itself":    mpi.GatherView(c, halves(a), all(b[:3]), me),
			"ScatterView: this rank sends itself":   mpi.ScatterView(c, all(a), halves(b), me),
			"AllgatherView: this rank sends itself": mpi.AllgatherView(c, halves(a), all(b)),
			"AlltoallView: this rank sends itself":  mpi.AlltoallView(c, halves(a), halves(b[:2])),
			"AlltoallView: the view that this rank": mpi.AlltoallView(c, halves(a[:4]), halves(a[1:5])),

			"ReduceScatter: counts has 1 entries": mpi.ReduceScatter(c, a, b, []int{8}, mpi.Sum),
			"ReduceScatter: counts[0] is -1":      mpi.ReduceScatter(c, a, b, []int{-1, 9}, mpi.Sum),
			"IreduceScatter: counts add up to 2":  errOf(mpi.IreduceScatter(c, a[:1], b, ones, mpi.Sum).Wait()),
			"ReduceScatter: dst has 2 elements":   mpi.ReduceScatter(c, a[:2], b[:2], ones, mpi.Sum),
			"ReduceScatter: dst and src overlap":  mpi.ReduceScatter(c, a[1:5], a, []int{4, 4}, mpi.Sum),
			"ReduceScatter: the Op is nil":        mpi.ReduceScatter(c, a[:1], b[:2], ones, nil),

			"Exchange: out has a part for rank 2":    errOf(mpi.Exchange(c, map[int][]int{0: b, 1: b, 2: nil})),
			"Exchange: out has a part for rank -3":   errOf(mpi.Exchange(c, map[int][]int{mpi.ProcNull: b})),
			"Shuffle: owner is nil":                  errOf(mpi.Shuffle(c, a[:0], b, nil)),
			"Shuffle: the owner of src[7] is 2":      errOf(mpi.Shuffle(c, a[:0], b, func(v int) int { return v / 4 })),
			"Shuffle: the owner of src[0] is -1":     errOf(mpi.Shuffle(c, a[:0], b, func(v int) int { return -v })),
			"Subset: ranks[1] is 2":                  errOf(c.Subset([]int{me, 2}, 0)),
			"Subset: ranks[0] is -1":                 errOf(c.Subset([]int{-1, me}, 0)),
			"Subset: ranks[0] and ranks[2] are both": errOf(c.Subset([]int{0, 1, 0}, 0)),
			"Subset: this rank is not in the list":   errOf(c.Subset([]int{1 - me}, 0)),
			"Subset: this rank is not in":            errOf(c.Subset(nil, 0)),
			"Subset: tag -1":                         errOf(c.Subset([]int{0, 1}, -1)),
		} {
			must.ErrorIs(err, mpi.ErrArg, text)
			must.ErrorContains(err, text)
		}
		mustNameTheCall(map[string]error{
			"GatherView":    mpi.GatherView(c, halves(a), all(make([]float64, 4)), me),
			"AllgatherView": mpi.AllgatherView(c, halves(a), all(make([]float64, 4))),
		}, mpi.ErrTypeMismatch)
		must.Equal(a[:2], ok(mpi.Shuffle(c, a[:2], nil, func(int) int { return 9 })))
		must.Equal(before, a)
		must.Equal(before, b)
		must.Equal(1, ok(mpi.AllreduceValue(c, me, mpi.Sum)))
		return nil
	})
}

// The jobs of a process reuse each other's memory, as under go test.
func TestCheckComparesNothingOfAnEarlierJob(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // so that what one rank pools, any finds
	colltest.Run(t, core.Local{Size: 2}, func(world *core.Comm) {
		c := (*mpi.Comm)(world)
		beside := c.Ibarrier() // the communicator keeps this call's memory, and so the next one's is pooled
		ok(c.Cart([]int{2}, nil))
		ok(beside.Wait())
	})
	colltest.Run(t, core.Local{Size: 3, Settings: job.Settings{Check: true}}, func(world *core.Comm) {
		must.NoError((*mpi.Comm)(world).Barrier())
	})
}

func TestCheckNamesRanksThatDisagree(t *testing.T) {
	colltest.Run(t, core.Local{Size: 3, Settings: job.Settings{Check: true}}, func(world *core.Comm) {
		c := (*mpi.Comm)(world)
		odd, buf := c.Rank()/2, make([]int64, 9)
		refused := func(err error, text string) {
			must.ErrorIs(err, mpi.ErrArg)
			must.ErrorContains(err, text)
		}
		refused(mpi.Bcast(c, buf, odd), "rank 0 called Bcast with root 0 and 72 bytes, and rank 2 called Bcast with root 1 and 72 bytes")
		refused(mpi.Allreduce(c, buf[odd:], buf[odd:], mpi.Sum), "Allreduce with 72 bytes, and rank 2 called Allreduce with 64 bytes")
		refused([]func() error{c.Barrier, func() error { return errOf(c.Dup()) }}[odd](), "rank 0 called Barrier, and rank 2 called Dup")
		refused(errOf(mpi.Igatherv(c, buf[:3], []int{1, 1, 1}, buf[5:6+odd], 1).Wait()), "rank 2 has 16 bytes for rank 1, which expects 8")
		refused(mpi.Scatterv(c, buf[5:6+odd], buf[:3], []int{1, 1, 1}, 0), "rank 0 has 8 bytes for rank 2, which expects 16")

		sum, wide := buf[:1], make([]int64, 3)
		refused(mpi.Allreduce(c, sum, sum, []mpi.Op[int64]{mpi.Max[int64], mpi.Sum[int64]}[odd]), "the ranks disagree: rank 0 passed the Op Max, and rank 2 passed Sum")
		must.NoError(mpi.Allreduce(c, sum, sum, []mpi.Op[int64]{mpi.Sum[int64], func(_, _ []int64) {}}[odd]))
		refused(errOf(c.Cart([][]int{{3, 1}, {1, 3}}[odd], nil)), "the ranks disagree: rank 0 called Cart")
		refused(mpi.ReduceScatter(c, sum[:1-odd], wide, [][]int{{1, 1, 1}, {1, 2, 0}}[odd], mpi.Sum), "the ranks disagree")
		views, others := evenViews(wide, 3), evenViews(buf[:3], 3)
		for _, forms := range [][2]func() error{
			{func() error { return mpi.Gather(c, wide, sum, 0) }, func() error { return mpi.GatherView(c, views, all(sum), 0) }},
			{func() error { return mpi.Scatter(c, sum, wide, 0) }, func() error { return mpi.ScatterView(c, all(sum), views, 0) }},
			{func() error { return mpi.Allgather(c, wide, sum) }, func() error { return mpi.AllgatherView(c, views, all(sum)) }},
			{func() error { return mpi.Alltoall(c, wide, buf[:3]) }, func() error { return mpi.AlltoallView(c, views, others) }},
		} {
			refused(forms[odd](), "the ranks disagree")
		}
		refused([]func() error{c.Barrier, func() error { return errOf(mpi.Exchange[int](c, nil)) }}[odd](), "rank 0 called Barrier, and rank 2 called Exchange")
		refused([]func() error{c.Barrier, func() error { return c.Agree(nil) }}[odd](), "rank 0 called Barrier, and rank 2 called Agree")
		if odd == 1 {
			must.NoError(mpi.Bcast(c, buf[:1], 0))
		} else {
			ok(mpi.BcastValue(c, int64(1), 0))
		}
	})
}

func TestCheckRefusesReceiveViewsThatOverlap(t *testing.T) {
	colltest.Run(t, core.Local{Size: 2, Settings: job.Settings{Check: true}}, func(world *core.Comm) {
		c, buf, src := (*mpi.Comm)(world), make([]int, 5), all([]int{1, 2, 3})
		dst := []mpi.View{mpi.Strided(buf, 3, 1, 2), mpi.Picked(buf, []int{1, 3, 4})}
		failures := map[string]error{
			"GatherView":     mpi.GatherView(c, dst, src, c.Rank()),
			"IallgatherView": errOf(mpi.IallgatherView(c, dst, src).Wait()),
			"AlltoallView":   mpi.AlltoallView(c, dst, []mpi.View{src, src}),
		}
		mustNameTheCall(failures, mpi.ErrArg)
		for _, err := range failures {
			must.ErrorContains(err, "dst[0] and dst[1] overlap")
		}
		mustAllBe(0, buf)

		buf = make([]int, 6) // views may interleave
		must.NoError(mpi.AllgatherView(c, []mpi.View{mpi.Strided(buf, 3, 1, 2), mpi.Picked(buf, []int{5, 3, 1})}, src))
		must.Equal([]int{1, 3, 2, 2, 3, 1}, buf)
	})
}

func TestRanksThatDisagreeOnALengthWriteNothingOutOfBounds(t *testing.T) {
	for name, call := range map[string]func(c *mpi.Comm, dst, src []int) error{
		"Bcast":     func(c *mpi.Comm, dst, _ []int) error { return mpi.Bcast(c, dst, 0) },
		"Allreduce": func(c *mpi.Comm, dst, src []int) error { return mpi.Allreduce(c, dst, src, mpi.Sum) },
		"Scan":      func(c *mpi.Comm, dst, src []int) error { return mpi.Scan(c, dst, src, mpi.Sum) },
		"Allgather": func(c *mpi.Comm, dst, src []int) error { return mpi.Allgather(c, dst, src[:len(src)/5]) },
		"Alltoall":  mpi.Alltoall[int],
		"AlltoallView": func(c *mpi.Comm, dst, src []int) error {
			return mpi.AlltoallView(c, evenViews(dst, 5), evenViews(src, 5))
		},
	} {
		for _, n := range []int{10, 20_000} {
			for _, withGroup := range []bool{true, false} {
				err := core.Local{Size: 5, Warnings: &lockedBuffer{}}.Run(func(world *core.Comm) error {
					c, length := (*mpi.Comm)(world), n
					if !withGroup {
						_, c = groupsOf(c)
					}
					if c.Rank() == 3 {
						length -= 5
					}
					dst := make([]int, n+1)
					err := call(c, dst[:length], slices.Repeat([]int{1}, length))
					if slices.Max(dst[length:]) != 0 {
						t.Errorf("%s of %d wrote past its buffer", name, n)
					}
					if errors.Is(err, mpi.ErrArg) {
						return err
					}
					return c.Barrier()
				})
				require.ErrorIs(t, err, mpi.ErrArg, "%s of %d, group %v", name, n, withGroup)
			}
		}
	}
}

func TestCollectivesRefuseOtherKinds(t *testing.T) {
	for _, n := range []int{1, 20_000} {
		for _, withGroup := range []bool{true, false} {
			err := core.Local{Size: 5, Warnings: &lockedBuffer{}}.Run(func(world *core.Comm) error {
				c := (*mpi.Comm)(world)
				if !withGroup {
					_, c = groupsOf(c)
				}
				if c.Rank() == 3 {
					return mpi.Bcast(c, make([]float64, n), 0)
				}
				return mpi.Bcast(c, make([]int64, n), 0)
			})
			require.ErrorIs(t, err, mpi.ErrTypeMismatch, "%d elements, group %v", n, withGroup)
		}
	}
}
