package mpi_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
	"github.com/nempi/nempi/mpi/internal/core"
)

// A collectiveTrial is one rank's part in checking collectives against the model.
type collectiveTrial struct {
	*colltest.Model
	c                    *mpi.Comm
	path                 string
	nonblocking, inPlace bool
	n                    int
	ragged               bool // uneven parts differ by powers of eight, so that some are short and some long
	turn                 int  // counts the calls on views, to vary their layouts
	// move, if set, returns a buffer or a copy of it elsewhere.
	move func([]uint64) []uint64
}

func (t *collectiveTrial) place(buf []uint64) []uint64 {
	if t.move == nil {
		return buf
	}
	return t.move(buf)
}

// call makes the blocking or the nonblocking call.
func (t *collectiveTrial) call(blocking func() error, nonblocking func() mpi.Request) {
	if t.nonblocking {
		ok(nonblocking().Wait())
	} else {
		ok(0, blocking())
	}
}

func (t *collectiveTrial) expect(name string, root int, want, got []uint64) {
	colltest.MustEqual(want, got, "%s by %s, length %d, root %d, in place %v, nonblocking %v", name, t.path, t.n, root, t.inPlace, t.nonblocking)
}

// operands returns this rank's input of n elements, and where a result as long goes.
func (t *collectiveTrial) operands(n int) (dst, src []uint64) {
	if src = t.place(t.Input(t.c.Rank(), n)); t.inPlace {
		return src, src
	}
	return t.place(make([]uint64, n)), src
}

// own returns this rank's part of all, or a copy of it.
func (t *collectiveTrial) own(all []uint64, counts []int) []uint64 {
	part := all[colltest.Sum(counts[:t.c.Rank()]):][:counts[t.c.Rank()]]
	if t.inPlace {
		return part
	}
	return t.place(slices.Clone(part))
}

// uneven returns counts of up to n, some of them 0.
func (t *collectiveTrial) uneven(seed int) []int {
	counts := make([]int, t.c.Size())
	for rank := range counts {
		if t.ragged {
			counts[rank] = t.n >> (3 * ((rank + 2*seed) % 6))
		} else {
			counts[rank] = t.n * ((rank + 2*seed + 3) % 4) / 3
		}
	}
	return counts
}

// coming returns what each rank has for this one, when each has uneven parts of its own.
func (t *collectiveTrial) coming() []int {
	counts := make([]int, t.c.Size())
	for from := range counts {
		counts[from] = t.uneven(from)[t.c.Rank()]
	}
	return counts
}

func (t *collectiveTrial) whole() {
	c, n, me := t.c, t.n, t.c.Rank()
	t.call(c.Barrier, c.Ibarrier)

	dst, src := t.operands(n)
	t.call(func() error { return mpi.Allreduce(c, dst, src, t.Op) }, func() mpi.Request { return mpi.Iallreduce(c, dst, src, t.Op) })
	t.expect("Allreduce", 0, t.Reduced(n), dst)

	if t.inPlace {
		dst, src = t.operands(n)
	}
	t.call(func() error { return mpi.Scan(c, dst, src, t.ScanOp) }, func() mpi.Request { return mpi.Iscan(c, dst, src, t.ScanOp) })
	t.expect("Scan", 0, t.Scanned(me, n), dst)

	if t.inPlace {
		dst, src = t.operands(n)
	}
	t.call(func() error { return mpi.Exscan(c, dst, src, t.ScanOp) }, func() mpi.Request { return mpi.Iexscan(c, dst, src, t.ScanOp) })
	t.expect("Exscan", 0, t.Scanned(max(me-1, 0), n), dst) // rank 0's holds its input already
	if !t.inPlace {
		t.expect("src after reductions", 0, t.Input(me, n), src)
	}
}

func (t *collectiveTrial) wholeFrom(root int) {
	c, n := t.c, t.n
	dst, src := t.operands(n)
	t.call(func() error { return mpi.Reduce(c, dst, src, t.Op, root) }, func() mpi.Request { return mpi.Ireduce(c, dst, src, t.Op, root) })
	if c.Rank() == root {
		t.expect("Reduce", root, t.Reduced(n), dst)
	} else {
		t.expect("src after Reduce", root, t.Input(c.Rank(), n), src)
	}

	buf := t.place(t.Input(c.Rank(), n))
	t.call(func() error { return mpi.Bcast(c, buf, root) }, func() mpi.Request { return mpi.Ibcast(c, buf, root) })
	t.expect("Bcast", root, t.Input(root, n), buf)
}

// gathered checks a gather of the given counts, whose result is on the root or, if that is -1, everywhere.
func (t *collectiveTrial) gathered(name string, counts []int, root int, blocking func(dst, src []uint64) error, nonblocking func(dst, src []uint64) mpi.Request) {
	me := t.c.Rank()
	dst := t.place(make([]uint64, colltest.Sum(counts)))
	src := t.own(dst, counts)
	copy(src, t.Input(me, counts[me]))
	want := t.Gathered(counts)
	if root >= 0 && root != me {
		dst, want = nil, nil
	}
	t.call(func() error { return blocking(dst, src) }, func() mpi.Request { return nonblocking(dst, src) })
	t.expect(name, root, want, dst)
}

func (t *collectiveTrial) scattered(name string, counts []int, root int, blocking func(dst, src []uint64) error, nonblocking func(dst, src []uint64) mpi.Request) {
	me := t.c.Rank()
	dst, src := t.place(make([]uint64, counts[me])), []uint64(nil)
	if me == root {
		if src = t.place(t.Gathered(counts)); t.inPlace {
			dst = t.own(src, counts)
		}
	}
	t.call(func() error { return blocking(dst, src) }, func() mpi.Request { return nonblocking(dst, src) })
	t.expect(name, root, t.Input(me, counts[me]), dst)
}

func (t *collectiveTrial) blocksFrom(root int) {
	c, even, counts := t.c, t.Even(t.n), t.uneven(root)
	var rootCounts []int
	if c.Rank() == root {
		rootCounts = counts
	}
	t.gathered("Gather", even, root, func(dst, src []uint64) error { return mpi.Gather(c, dst, src, root) },
		func(dst, src []uint64) mpi.Request { return mpi.Igather(c, dst, src, root) })
	t.gathered("Gatherv", counts, root, func(dst, src []uint64) error { return mpi.Gatherv(c, dst, rootCounts, src, root) },
		func(dst, src []uint64) mpi.Request { return mpi.Igatherv(c, dst, rootCounts, src, root) })
	t.scattered("Scatter", even, root, func(dst, src []uint64) error { return mpi.Scatter(c, dst, src, root) },
		func(dst, src []uint64) mpi.Request { return mpi.Iscatter(c, dst, src, root) })
	t.scattered("Scatterv", counts, root, func(dst, src []uint64) error { return mpi.Scatterv(c, dst, src, rootCounts, root) },
		func(dst, src []uint64) mpi.Request { return mpi.Iscatterv(c, dst, src, rootCounts, root) })
}

func (t *collectiveTrial) blocks() {
	c, n, me, counts := t.c, t.n, t.c.Rank(), t.uneven(0)
	t.gathered("Allgather", t.Even(n), -1, func(dst, src []uint64) error { return mpi.Allgather(c, dst, src) },
		func(dst, src []uint64) mpi.Request { return mpi.Iallgather(c, dst, src) })
	t.gathered("Allgatherv", counts, -1, func(dst, src []uint64) error { return mpi.Allgatherv(c, dst, counts, src) },
		func(dst, src []uint64) mpi.Request { return mpi.Iallgatherv(c, dst, counts, src) })

	dst, src := t.place(make([]uint64, n*c.Size())), t.place(t.Input(me, n*c.Size()))
	t.call(func() error { return mpi.Alltoall(c, dst, src) }, func() mpi.Request { return mpi.Ialltoall(c, dst, src) })
	t.expect("Alltoall", 0, t.Transposed(me, func(int) []int { return t.Even(n) }), dst)

	sendCounts, recvCounts := t.uneven(me), t.coming()
	dst, going := dst[:colltest.Sum(recvCounts)], src[:colltest.Sum(sendCounts)]
	t.call(func() error { return mpi.Alltoallv(c, dst, recvCounts, going, sendCounts) },
		func() mpi.Request { return mpi.Ialltoallv(c, dst, recvCounts, going, sendCounts) })
	t.expect("Alltoallv", 0, t.Transposed(me, t.uneven), dst)

	if dst = t.place(make([]uint64, n)); t.inPlace {
		dst = src[me%2*me*n:][:n]
	}
	t.call(func() error { return mpi.ReduceScatterBlock(c, dst, src, t.Op) },
		func() mpi.Request { return mpi.IreduceScatterBlock(c, dst, src, t.Op) })
	t.expect("ReduceScatterBlock", 0, t.Reduced(len(src))[me*n:][:n], dst)
}

func (t *collectiveTrial) reducedUnevenly(seed int) {
	c, me, counts := t.c, t.c.Rank(), t.uneven(seed)
	dst, src := t.place(make([]uint64, counts[me])), t.place(t.Input(me, colltest.Sum(counts)))
	if t.inPlace {
		dst = [][]uint64{src[:len(dst)], t.own(src, counts)}[(me+t.turn)%2]
	}
	t.call(func() error { return mpi.ReduceScatter(c, dst, src, counts, t.Op) },
		func() mpi.Request { return mpi.IreduceScatter(c, dst, src, counts, t.Op) })
	t.expect("ReduceScatter", 0, t.Reduced(len(src))[colltest.Sum(counts[:me]):][:len(dst)], dst)
	if !t.inPlace {
		t.expect("src after ReduceScatter", 0, t.Input(me, len(src)), src)
	}
}

func (t *collectiveTrial) appended(root int) {
	c, me, counts, head := t.c, t.c.Rank(), t.uneven(root), []uint64{7, 8}
	// In place, src lies where the result will.
	operands := func(n int) (dst, src []uint64) {
		if dst, src = slices.Clone(head), t.Input(me, n); t.inPlace {
			dst = append(slices.Grow(dst, t.n*c.Size()), src...)
			return dst[:len(head)], dst[len(head):]
		}
		return dst, src
	}
	check := func(name string, want []uint64, wantCounts []int) func([]uint64, []int, error) {
		return func(got []uint64, gotCounts []int, err error) {
			t.expect(name, root, slices.Concat(head, want), ok(got, err))
			must.Equal(wantCounts, gotCounts, name)
		}
	}
	dst, src := operands(counts[me])
	check("AllgatherAppend", t.Gathered(counts), counts)(mpi.AllgatherAppend(c, dst, src))
	if dst, src = operands(counts[me]); me == root {
		check("GatherAppend", t.Gathered(counts), counts)(mpi.GatherAppend(c, dst, src, root))
	} else {
		check("GatherAppend", nil, nil)(mpi.GatherAppend(c, dst, src, root))
	}
	dst, src = operands(counts[me])
	t.expect("BcastAppend", root, slices.Concat(head, t.Input(root, counts[root])), ok(mpi.BcastAppend(c, dst, src, root)))
	dst, src = operands(colltest.Sum(t.uneven(me)))
	check("AlltoallAppend", t.Transposed(me, t.uneven), t.coming())(mpi.AlltoallAppend(c, dst, src, t.uneven(me)))
}

// groupsOf returns communicators like c with a narrow shared-memory group, and with none.
func groupsOf(c *mpi.Comm) (narrow, none *mpi.Comm) {
	for none = c; (*core.Comm)(none).Group() != nil; {
		narrow, none = none, ok(none.Dup())
	}
	if narrow == nil {
		narrow = c
	}
	return narrow, none
}

// everyPlacement calls the result of prepare, which is given the ranks' hosts, on a communicator of each kind.
func everyPlacement(t *testing.T, size int, prepare func(hosts []int) func(c *mpi.Comm, path string)) {
	one, consecutive, interleaved := make([]int, size), make([]int, size), make([]int, size)
	for rank := range size {
		consecutive[rank], interleaved[rank] = 2*rank/size, rank%2
	}
	for _, place := range []struct {
		name     string
		hosts    []int
		settings job.Settings
	}{
		{"one host", one, job.Settings{}}, {"checked", one, job.Settings{Check: true}}, {"tcp", one, job.Settings{TCPOnly: true}},
		{"consecutive", consecutive, job.Settings{}}, {"interleaved", interleaved, job.Settings{}},
	} {
		t.Run(fmt.Sprint(size, " ranks, ", place.name), func(t *testing.T) {
			main := prepare(place.hosts)
			colltest.Run(t, core.Local{Size: size, Hosts: place.hosts, Settings: place.settings}, func(comm *core.Comm) {
				world := (*mpi.Comm)(comm)
				if main(world, "the world"); place.name == "one host" {
					dup := ok(world.Dup())
					narrow, none := groupsOf(world)
					main(dup, "a Dup")
					main(narrow, "a narrow group")
					main(none, "messages")
				}
			})
		})
	}
}

// everywhere is everyPlacement for a main that needs no model.
func everywhere(t *testing.T, size int, main func(c *mpi.Comm)) {
	everyPlacement(t, size, func([]int) func(*mpi.Comm, string) { return func(c *mpi.Comm, _ string) { main(c) } })
}

func TestCollectivesMatchTheModel(t *testing.T) {
	// In elements of 8 bytes, these lie on both sides of each threshold: a flag's
	// line, a tree's block, a narrow shared-memory group, an eager message, a wide shared-memory group, a
	// broadcast in parts.
	short, long := []int{0, 1, 5, 6, 128, 129, 256, 257}, []int{2048, 2049, 8192, 8193, 16383, 2048*16 + 1}
	const longestBlock = 8193
	for _, size := range colltest.Sizes {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			model := colltest.New(size, max(slices.Max(long), size*longestBlock))
			models := []*colltest.Model{model, model.By(mpi.Sum)}
			colltest.Run(t, core.Local{Size: size}, func(world *core.Comm) {
				wide := (*mpi.Comm)(world)
				narrow, none := groupsOf(wide)
				for p, trial := range []collectiveTrial{
					{c: wide, path: "a wide group"}, {c: narrow, path: "a narrow group"},
					{c: none, path: "messages"}, {nonblocking: true},
				} {
					for i, n := range slices.Concat(short, long) {
						// Whoever polls runs a predefined Op, and never the program's own.
						trial.n, trial.Model = n, models[(i+size+p)%3/2]
						if trial.nonblocking {
							trial.c, trial.path = []*mpi.Comm{wide, none}[(i+size/2)%2], []string{"a wide group", "messages"}[(i+size/2)%2]
						}
						roots := colltest.Ranks(size)
						if n != 1 && n != 129 {
							roots = roots[(i+p)%size:][:1]
						}
						// To save time, long data takes turns at being in place, and on many ranks at the paths.
						if i >= len(short) && size > 5 && (i+p+size)%4 != 0 {
							continue
						}
						modes := []bool{false, true}
						if i >= len(short) {
							modes = modes[(size+p)%2:][:1]
						}
						for _, trial.inPlace = range modes {
							trial.all(roots, n <= longestBlock && (i < len(short) || trial.c == wide && (size <= 5 || n == 2049)))
						}
					}
				}
			})
		})
	}
}

func (t *collectiveTrial) all(roots []int, blocks bool) {
	t.whole()
	for _, root := range roots {
		if t.wholeFrom(root); blocks {
			t.blocksFrom(root)
		}
	}
	if blocks {
		if t.blocks(); !t.nonblocking && t.n < 1000 {
			t.appended(roots[len(roots)/2])
		}
	}
}

func TestCheckedCollectivesMatchTheModel(t *testing.T) {
	for _, size := range []int{1, 3, 9} {
		model := colltest.New(size, size*300)
		colltest.Run(t, core.Local{Size: size, Settings: job.Settings{Check: true}}, func(world *core.Comm) {
			for _, n := range []int{0, 300} {
				for _, nonblocking := range []bool{false, true} {
					trial := collectiveTrial{Model: model, c: ok((*mpi.Comm)(world).Dup()), path: "checks", nonblocking: nonblocking, inPlace: nonblocking, n: n}
					trial.all([]int{size / 2}, true)
				}
			}
		})
	}
}

func TestCollectivesOfValues(t *testing.T) {
	run(t, 5, func(c *mpi.Comm) error {
		me := c.Rank()
		must.Equal(15, ok(mpi.AllreduceValue(c, me+1, mpi.Sum)))
		must.Equal(me*(me+1)/2, ok(mpi.ExscanValue(c, me+1, mpi.Sum)))
		must.Equal([2]int{3, -3}, ok(mpi.BcastValue(c, [2]int{me, -me}, 3)))
		must.Equal([]int8{0, 1, 2, 3, 4}, ok(mpi.AllgatherValue(c, int8(me))))

		ok(mpi.AllreduceValue(c, struct{}{}, func(_, _ []struct{}) {}))
		none, counts, err := mpi.AllgatherAppend(c, nil, make([]struct{}, me))
		must.Len(none, 10)
		must.Equal([]int{0, 1, 2, 3, 4}, counts)
		return err
	})
}

func TestBcastMeetsOtherLayoutsAndElements(t *testing.T) {
	run(t, 5, func(world *mpi.Comm) error {
		_, none := groupsOf(world)
		for _, c := range []*mpi.Comm{world, none} {
			for _, n := range []int{0, 3, 3 * 6001} {
				want := slices.Repeat([]int64{-1}, 2*n)
				for i := range n {
					want[2*i] = int64(i)
				}
				switch spaced := slices.Repeat([]int64{-1}, 2*n); c.Rank() {
				case 0:
					triples := make([][3]int64, n/3)
					must.NoError(mpi.Bcast(c, triples, 1))
					for i, triple := range triples {
						must.True(triple == [3]int64{int64(3 * i), int64(3*i + 1), int64(3*i + 2)})
					}
				case 1:
					must.NoError(mpi.BcastView(c, mpi.Strided(want, n, 1, 2), 1))
				default:
					must.NoError(mpi.BcastView(c, mpi.Strided(spaced, n, 1, 2), 1))
					must.True(slices.Equal(want, spaced))
				}
				spaced := slices.Repeat([]int64{-1}, 2*n)
				if c.Rank() == 4 {
					spaced = want
				}
				ok(mpi.IbcastView(c, mpi.Strided(spaced, n, 1, 2), 4).Wait())
				must.True(slices.Equal(want, spaced))
			}
		}
		return nil
	})
}

func TestARoundedSumHasTheSameBitsEverywhere(t *testing.T) {
	run(t, 4, func(c *mpi.Comm) error {
		terms := []float64{1e16, 1, -1e16, 1}
		want, mine := (terms[0]+terms[1])+(terms[2]+terms[3]), terms[c.Rank():][:1]
		for range 100 {
			must.Equal(want, ok(mpi.AllreduceValue(c, mine[0], mpi.Sum)))
			got := []float64{9}
			ok(mpi.Iallreduce(c, got, mine, mpi.Sum).Wait())
			must.Equal(want, got[0])
		}
		return mpi.Reduce[float64](c, nil, nil, mpi.Sum, 2)
	})
}

func TestNobodyLeavesABarrierBeforeEveryoneHasCome(t *testing.T) {
	run(t, 5, func(world *mpi.Comm) error {
		for late := range world.Size() {
			if world.Rank() == late {
				for range world.Size() - 1 {
					await(world, mpi.AnySource)
				}
				ok(world.Ibarrier().Wait())
			} else {
				r := world.Ibarrier()
				mustBePending(r)
				signal(world, late)
				ok(r.Wait())
			}
		}
		return nil
	})
}

func TestStartedCollectivesOverlapAndOutliveFree(t *testing.T) {
	run(t, 4, func(world *mpi.Comm) error {
		c, me := ok(world.Dup()), world.Rank()
		sums, requests := make([][]int, 20), []mpi.Request{}
		if me == 0 { // the others free the communicator before anything can finish
			for from := 1; from < c.Size(); from++ {
				await(world, from)
			}
		}
		for i := range sums {
			sums[i] = slices.Repeat([]int{i + me}, i*200+1)
			requests = append(requests, mpi.Iallreduce(c, sums[i], sums[i], mpi.Sum))
		}
		all, counts := make([]int, 4), []int{1, 1, 1, 1}
		requests = append(requests, mpi.Iallgatherv(c, all, counts, []int{me}))
		clear(counts)
		must.NoError(c.Free())
		if me != 0 {
			signal(world, 0)
		}
		must.Equal(6, ok(mpi.AllreduceValue(world, me, mpi.Sum)))
		<-requests[0].Done()
		must.NoError(mpi.WaitAll(requests...))
		for i, sum := range sums {
			must.True(slices.Equal(slices.Repeat([]int{4*i + 6}, i*200+1), sum))
		}
		must.Equal([]int{0, 1, 2, 3}, all)
		return nil
	})
}
