package mpio

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/datatype"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

// indices is the model: the row-major index of each of a box's elements.
func indices(b Box) []int {
	if len(b.Global) == 0 {
		return nil
	}
	all := []int{0}
	for d, size := range b.Global {
		next := make([]int, 0, len(all)*b.Shape[d])
		for _, outer := range all {
			for i := range b.Shape[d] {
				next = append(next, outer*size+b.Start[d]+i)
			}
		}
		all = next
	}
	return all
}

func anyBox(r *rand.Rand, global []int) Box {
	b := Box{Global: global}
	for _, size := range global {
		start, end := r.IntN(size/2+1), size-r.IntN(size/2+1)
		if r.IntN(3) == 0 {
			start, end = 0, size
		}
		b.Start, b.Shape = append(b.Start, start), append(b.Shape, end-start)
	}
	return b
}

// apartBoxes cuts an array into n boxes, and with holes shrinks or drops some.
func apartBoxes(r *rand.Rand, global []int, n int, holes bool) []Box {
	boxes := []Box{{global, make([]int, len(global)), slices.Clone(global)}}
	for len(boxes) < n {
		b, d := boxes[r.IntN(len(boxes))], r.IntN(len(global))
		cut, rest := r.IntN(b.Shape[d]+1), Box{global, slices.Clone(b.Start), slices.Clone(b.Shape)}
		rest.Start[d], rest.Shape[d], b.Shape[d] = b.Start[d]+cut, b.Shape[d]-cut, cut
		boxes = append(boxes, rest)
	}
	for i, b := range boxes {
		if d := r.IntN(len(global)); holes && r.IntN(4) == 0 {
			boxes[i] = Box{}
		} else if holes {
			b.Shape[d] = r.IntN(b.Shape[d] + 1)
		}
	}
	r.Shuffle(n, func(i, j int) { boxes[i], boxes[j] = boxes[j], boxes[i] })
	return boxes
}

// anyView returns a view of n elements, its slice of random bytes, and where each element is in that.
func anyView[T any](r *rand.Rand, n int) (view mpi.View, mem []T, places []int) {
	mem, places = make([]T, 2*n+1), make([]int, n)
	copy(layout.Bytes(mem), jobtest.Pattern(len(layout.Bytes(mem)), r.IntN(1<<20)))
	kind := r.IntN(4)
	for i := range places {
		places[i] = []int{i, 2 * i, 2*i + 1, 2*(n-i) - 1}[kind]
	}
	switch kind {
	case 0:
		return mpi.Whole(mem[:n]), mem, places
	case 1:
		return mpi.Strided(mem, n, 1, 2), mem, places
	case 2:
		return mpi.Typed(mem, 1, ok(datatype.Subarray([]int{n, 2}, []int{n, 1}, []int{0, 1}, datatype.RowMajor, ok(datatype.Of[T]())))), mem, places
	}
	return mpi.Picked(mem, places), mem, places
}

// checkAgainstModel writes one array several times over, and reads boxes that overlap.
func checkAgainstModel[T any](t *testing.T, seed uint64, ranks, hosts int, global []int) {
	t.Helper()
	t.Logf("seed %d: %T in %v, on %d ranks of %d hosts", seed, *new(T), global, ranks, hosts)
	r := rand.New(rand.NewPCG(seed, 0))
	count, _ := product(global)
	at, path, model, end := r.IntN(5000), filepath.Join(t.TempDir(), "array"), make([]T, count), 0
	size := len(layout.Bytes(make([]T, 1)))

	type part struct {
		box  Box
		view mpi.View
	}
	writes := make([][]part, 3)
	for i := range writes {
		for _, b := range apartBoxes(r, global, ranks, i != int(seed%4)) {
			in := indices(b)
			view, mem, places := anyView[T](r, len(in))
			for k, index := range in {
				model[index], end = mem[places[k]], max(end, index+1)
			}
			writes[i] = append(writes[i], part{b, view})
		}
	}
	var want []byte
	if end > 0 {
		want = append(make([]byte, at), layout.Bytes(model[:end])...)
	}
	runOn(t, ranks, hosts, func(c *mpi.Comm) {
		f := ok(Create(c, path))
		for _, parts := range writes {
			must.NoError(f.WriteBox(int64(at), parts[c.Rank()].box, parts[c.Rank()].view))
		}
		must.EqualValues(len(want), f.Size())
		must.NoError(f.Close())
	})
	jobtest.MustMatch(want, ok(os.ReadFile(path)))

	require.NoError(t, os.Truncate(path, int64(at+count*size)))
	runOn(t, ranks, hosts, func(c *mpi.Comm) {
		r := rand.New(rand.NewPCG(seed, uint64(c.Rank())+1))
		f, b := ok(Open(c, path)), anyBox(r, global)
		in := indices(b)
		view, mem, places := anyView[T](r, len(in))
		want := slices.Clone(mem)
		for k, index := range in {
			want[places[k]] = model[index]
		}
		must.NoError(f.ReadBox(view, int64(at), b))
		jobtest.MustMatch(layout.Bytes(want), layout.Bytes(mem))
		must.NoError(f.Close())
	})
}

func TestSmallBoxesAgainstModel(t *testing.T) {
	for seed := range uint64(40) {
		r := rand.New(rand.NewPCG(seed, 1))
		global := make([]int, 1+r.IntN(6))
		for d := range global {
			global[d] = 1 + r.IntN(7)
		}
		ranks := 1 + r.IntN(6)
		check := []func(*testing.T, uint64, int, int, []int){checkAgainstModel[byte], checkAgainstModel[[3]byte], checkAgainstModel[int64]}[seed%3]
		check(t, seed, ranks, 1+r.IntN(min(ranks, 2)), global)
	}
}

// The elements are large, so that the model is quick, and do not divide a chunk.
func TestBoxesOfManyRoundsAgainstModel(t *testing.T) {
	for i, c := range []struct {
		ranks  int
		global []int
	}{
		{1, []int{40, 50}},
		{2, []int{20, 20, 20}},
		{3, []int{5, 3, 30, 20}},
		{3, []int{4, 2000}}, // long rows
		{3, []int{7000}},
		{maxChunks + 2, []int{50, 100}},
	} {
		for hosts := 1; hosts <= min(c.ranks, 2); hosts++ {
			checkAgainstModel[[unbouncedRun + 1]byte](t, uint64(2*i+hosts), c.ranks, hosts, c.global)
		}
	}
}

// A view with gaps is copied row by row, or through a bounce buffer that it fills several times.
func TestCopyingRowsOfEachLength(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 3))
	for _, length := range []int{3, unbouncedRun - 1, unbouncedRun} {
		rows := 4 * bounceBytes / length
		box := Box{Global: []int{rows, length + 2}, Start: []int{0, 1}, Shape: []int{rows, length}}
		part, in := box.region(0, 1), indices(box)
		for range 8 {
			view, mem, places := anyView[byte](r, len(in))
			buf, all := (*layout.View)(&view).Buffer(), rows*(length+2)
			got, want := make([]byte, all), make([]byte, all)
			for k, index := range in {
				want[index] = mem[places[k]]
			}
			cut := r.IntN(all)
			for _, file := range []span{{0, cut}, {cut, all}} {
				require.NoError(t, part.copy(writing, buf, file, got[file.lo:file.hi]))
			}
			jobtest.MustMatch(want, got)

			// This is how a file system that maps nothing is read.
			path, before := filepath.Join(t.TempDir(), "rows"), slices.Clone(mem)
			require.NoError(t, os.WriteFile(path, got, 0o600))
			for _, place := range places {
				mem[place]++
			}
			file := ok(os.Open(path))
			require.NoError(t, errors.Join(readSieved(file, &part, buf, span{0, cut}), readSieved(file, &part, buf, span{cut, all}), file.Close()))
			jobtest.MustMatch(before, mem)
		}
	}
}

func TestRegionsAgainstModel(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 2))
		global := make([]int, 1+r.IntN(5))
		for d := range global {
			global[d] = 1 + r.IntN(5)
		}
		b, other, at, size := anyBox(r, global), anyBox(r, global), r.IntN(9), 1+r.IntN(3)
		count, _ := product(global)
		lo := r.IntN(at + count*size)
		file := span{lo, lo + r.IntN(at+count*size)}
		mem, want := jobtest.Pattern(file.length(), int(seed)), []byte{}
		for _, index := range indices(b) {
			for offset := at + index*size; offset < at+(index+1)*size; offset++ {
				if offset >= file.lo && offset < file.hi {
					want = append(want, mem[offset-file.lo])
				}
			}
		}
		part := b.region(at, size)
		view := ok(part.view(file, mem))
		got := make([]byte, view.Size())
		view.Pack(got, 0)
		require.Equal(t, want, got, "seed %d", seed)

		others := indices(other)
		share := slices.ContainsFunc(indices(b), func(index int) bool { return slices.Contains(others, index) })
		require.Equal(t, share, b.overlaps(other), "seed %d", seed)
	}
}

// Rows that lie far apart are written one by one, and rounds pass over the rest.
func TestFewRowsOfAHugeArray(t *testing.T) {
	for _, stride := range []int{2 * sparseStride, 1 << 33} {
		for hosts := 1; hosts <= 2; hosts++ {
			path := filepath.Join(t.TempDir(), "sparse")
			runOn(t, 2, hosts, func(c *mpi.Comm) {
				f := ok(Create(c, path))
				defer func() { must.NoError(f.Discard()) }()
				box := Box{Global: []int{20, stride}, Start: []int{0, 5 + 3*c.Rank()}, Shape: []int{20, 2}}
				must.NoError(f.WriteBox(0, box, mpi.Whole(slices.Repeat([]byte{'a' + byte(c.Rank())}, 40))))
				box.Start[1], box.Shape[1] = 4, 6
				got := make([]byte, 120)
				must.NoError(f.ReadBox(mpi.Whole(got), 0, box))
				must.Equal(slices.Repeat([]byte("\x00aa\x00bb"), 20), got)
				must.NoError(c.Barrier())
			})
		}
	}
}

func TestManyDimensions(t *testing.T) {
	checkAgainstModel[int16](t, 1, 3, 1, slices.Concat(slices.Repeat([]int{1}, 2*layout.MaxDepth), []int{3, 1, 4, 1, 5}))
}

func TestOrderedPartsFollowEachOther(t *testing.T) {
	for _, unit := range []int{1, chunkBytes/2 + 1} {
		var want []byte
		for _, rank := range []int{1, 2, 1, 2} {
			want = append(want, jobtest.Pattern(rank*unit, rank)...)
		}
		withOld(t, string(want), func(c *mpi.Comm, path string) {
			f, mine := ok(Create(c, path)), jobtest.Pattern(c.Rank()*unit, c.Rank())
			spread := make([]byte, 2*len(mine))
			for i, b := range mine {
				spread[2*i] = b
			}
			end := ok(f.WriteOrdered(0, mpi.Whole(mine)))
			must.EqualValues(3*unit, end)
			must.EqualValues(6*unit, ok(f.WriteOrdered(end, mpi.Strided(spread, len(mine), 1, 2))))
			must.EqualValues(1<<40, ok(f.WriteOrdered(1<<40, mpi.View{})))
			must.EqualValues(6*unit, f.Size())

			all := make([]byte, 2*len(want))
			must.NoError(f.ReadAt(mpi.Strided(all, len(want)-1, 1, 2), 1))
			must.Equal([]byte{want[1], 0, want[len(want)-1]}, []byte{all[0], all[1], all[len(all)-4]}, fmt.Sprint("unit ", unit))
			must.NoError(f.Close())
		})
	}
}

func TestTheLaterOfARepeatedIndexStays(t *testing.T) {
	withOld(t, "old", func(c *mpi.Comm, path string) {
		f, got := ok(Open(c, path)), make([]byte, 1)
		must.NoError(f.ReadBox(mpi.Picked(got, []int{0, 0}), 0, Box{[]int{2, 2}, []int{0, 0}, []int{2, 1}}))
		must.Equal("d", string(got))
		must.NoError(f.Close())
	})
}
