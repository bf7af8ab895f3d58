package mpi_test

import (
	"slices"
	"testing"

	"github.com/nempi/nempi/datatype"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll/colltest"
)

// layOut copies data into new memory, in one of four layouts of Ts, with zeros in the gaps.
func layOut[T any](data []uint64, way int) ([]uint64, mpi.View) {
	way %= 4
	mem := make([]uint64, len(data)*[]int{1, 2, 3, 1}[way]+1)
	buf := layout.Elements[T](layout.Bytes(mem))
	n, each := len(data), len(buf)/len(mem)
	switch way {
	case 0:
		copy(mem, data)
		return mem, mpi.Whole(buf[:n*each])
	case 1:
		for i, v := range data {
			mem[2*i] = v
		}
		return mem, mpi.Strided(buf, n, each, 2*each)
	case 2:
		for i, v := range data {
			mem[3*i] = v
		}
		return mem, mpi.Typed(buf, 1, ok(datatype.Vector(n, each, 3*each, ok(datatype.Of[T]()))))
	}
	indices := make([]int, n*each)
	for i := range indices {
		indices[i] = (n-i/each)*each + i%each
	}
	copy(mem, data)
	slices.Reverse(mem)
	return mem, mpi.Picked(buf, indices)
}

// A viewCall is one call on views. In every other one, a third of the ranks call the
// v form; in the rest, the parts differ in their element types.
type viewCall struct {
	*collectiveTrial
	name   string
	root   int
	checks []func()
}

func (t *collectiveTrial) onViews(name string, root int) *viewCall {
	t.turn++
	return &viewCall{collectiveTrial: t, name: name, root: root}
}

func (v *viewCall) meetsSlices() bool { return v.turn/5%2 == 1 }
func (v *viewCall) onSlices() bool    { return v.meetsSlices() && (v.c.Rank()+v.turn)%3 == 0 }

// view returns a view that holds before, and must come to hold after. Matching views have the same kind.
func (v *viewCall) view(before, after []uint64, kind int) mpi.View {
	lay, way := layOut[uint64], v.turn+v.c.Rank()+len(v.checks)
	if !v.meetsSlices() {
		lay = []func([]uint64, int) ([]uint64, mpi.View){lay, layOut[float64], layOut[int32]}[kind%3]
	}
	mem, view := lay(before, way)
	v.checks = append(v.checks, func() {
		want, _ := lay(after, way)
		v.expect(v.name, v.root, want, mem)
	})
	return view
}

func (v *viewCall) source(data []uint64, kind int) mpi.View { return v.view(data, data, kind) }
func (v *viewCall) target(want []uint64, kind int) mpi.View {
	return v.view(make([]uint64, len(want)), want, kind)
}

// each returns a view for every rank's part of all. Their kinds count up from kind.
func (v *viewCall) each(view func([]uint64, int) mpi.View, all []uint64, counts []int, kind int) (views []mpi.View) {
	for rank, part := range cut(all, counts) {
		views = append(views, view(part, kind+rank))
	}
	return views
}

func cut(all []uint64, counts []int) (parts [][]uint64) {
	for _, n := range counts {
		parts, all = append(parts, all[:n]), all[n:]
	}
	return parts
}

// finish makes the call. A nonblocking one may not need its lists once it has started.
func (v *viewCall) finish(blocking func() error, nonblocking func() mpi.Request, lists ...[]mpi.View) {
	v.call(blocking, func() mpi.Request {
		r := nonblocking()
		for _, list := range lists {
			clear(list)
		}
		return r
	})
	for _, check := range v.checks {
		check()
	}
}

func (t *collectiveTrial) gatheredViews(root int) {
	v, c, me, counts := t.onViews("GatherView", root), t.c, t.c.Rank(), t.uneven(root)
	if v.onSlices() {
		t.gathered("Gatherv among views", counts, root, func(dst, src []uint64) error { return mpi.Gatherv(c, dst, counts, src, root) },
			func(dst, src []uint64) mpi.Request { return mpi.Igatherv(c, dst, counts, src, root) })
		return
	}
	dst, src := []mpi.View(nil), v.source(t.Input(me, counts[me]), me)
	if me == root {
		if dst = v.each(v.target, t.Gathered(counts), counts, 0); t.inPlace {
			v.checks, dst[me] = slices.Delete(v.checks, 1+me, 2+me), src
		}
	}
	v.finish(func() error { return mpi.GatherView(c, dst, src, root) }, func() mpi.Request { return mpi.IgatherView(c, dst, src, root) }, dst)
}

func (t *collectiveTrial) scatteredViews(root int) {
	v, c, me, counts := t.onViews("ScatterView", root), t.c, t.c.Rank(), t.uneven(root)
	if v.onSlices() {
		t.scattered("Scatterv among views", counts, root, func(dst, src []uint64) error { return mpi.Scatterv(c, dst, src, counts, root) },
			func(dst, src []uint64) mpi.Request { return mpi.Iscatterv(c, dst, src, counts, root) })
		return
	}
	var dst mpi.View
	var src []mpi.View
	if me == root {
		src = v.each(v.source, t.Gathered(counts), counts, 0)
	}
	if me == root && t.inPlace {
		dst = src[me]
	} else {
		dst = v.target(t.Input(me, counts[me]), me)
	}
	v.finish(func() error { return mpi.ScatterView(c, dst, src, root) }, func() mpi.Request { return mpi.IscatterView(c, dst, src, root) }, src)
}

func (t *collectiveTrial) allgatheredViews(seed int) {
	v, c, me, counts := t.onViews("AllgatherView", 0), t.c, t.c.Rank(), t.uneven(seed)
	if v.onSlices() {
		t.gathered("Allgatherv among views", counts, -1, func(dst, src []uint64) error { return mpi.Allgatherv(c, dst, counts, src) },
			func(dst, src []uint64) mpi.Request { return mpi.Iallgatherv(c, dst, counts, src) })
		return
	}
	dst, src := v.each(v.target, t.Gathered(counts), counts, 0), v.source(t.Input(me, counts[me]), me)
	if t.inPlace {
		v.checks, dst[me] = slices.Delete(v.checks, me, me+1), src
	}
	v.finish(func() error { return mpi.AllgatherView(c, dst, src) }, func() mpi.Request { return mpi.IallgatherView(c, dst, src) }, dst)
}

func (t *collectiveTrial) transposedViews() {
	v, c, me := t.onViews("AlltoallView", 0), t.c, t.c.Rank()
	out, in := t.uneven(me), t.coming()
	going, want := t.Input(me, colltest.Sum(out)), t.Transposed(me, t.uneven)
	if v.onSlices() {
		got := make([]uint64, len(want))
		t.call(func() error { return mpi.Alltoallv(c, got, in, going, out) }, func() mpi.Request { return mpi.Ialltoallv(c, got, in, going, out) })
		t.expect("Alltoallv among views", 0, want, got)
		return
	}
	dst, src := v.each(v.target, want, in, me), v.each(v.source, going, out, me)
	if t.inPlace {
		v.checks, dst[me] = slices.Delete(v.checks, me, me+1), src[me]
	}
	v.finish(func() error { return mpi.AlltoallView(c, dst, src) }, func() mpi.Request { return mpi.IalltoallView(c, dst, src) }, dst, src)
}

// unevenParts checks the calls whose ranks each have a part of their own length, but for the v forms.
func (t *collectiveTrial) unevenParts(root int) {
	t.gatheredViews(root)
	t.scatteredViews(root)
	t.allgatheredViews(root)
	t.transposedViews()
	t.reducedUnevenly(root)
	t.turn++ // to five, so that each call meets each layout
	if !t.nonblocking {
		t.exchanged()
		t.shuffled()
	}
}

func TestCollectivesOfUnevenPartsMatchTheModel(t *testing.T) { unevenPartsOn(t, 1, 2, 3) }

func unevenPartsOn(t *testing.T, sizes ...int) {
	// In elements. From 257 on, some parts are past what a narrow group moves; from 2049, a wide one.
	lengths := []int{0, 1, 6, 257, 2049, 8193}
	for _, size := range sizes {
		everyPlacement(t, size, func(hosts []int) func(*mpi.Comm, string) {
			model := colltest.NewOn(hosts, size*slices.Max(lengths))
			models := []*colltest.Model{model, model.By(mpi.Sum)}
			return func(c *mpi.Comm, path string) {
				trial := collectiveTrial{c: c, path: path}
				for i, n := range lengths {
					for way := range 4 {
						// To save time, long data takes turns at the ways.
						if size == 1 && i != 2 || n > 2000 && way%2 != (i+size)%2 || n > 8000 && way/2 != (size+len(path))%2 {
							continue
						}
						trial.n, trial.nonblocking, trial.inPlace, trial.ragged = n, way%2 == 1, way/2 == 1, n > 8000
						trial.Model = models[(way/2+i)%2]
						trial.turn += 5 * (way / 3)
						trial.unevenParts((i + way) % size)
					}
				}
			}
		})
	}
}
