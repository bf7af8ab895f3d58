package arena

import (
	"bytes"
	"math"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/job/placetest"
	"github.com/nempi/nempi/internal/memlimit"
	"github.com/nempi/nempi/internal/seeded"
	"github.com/nempi/nempi/shmseg"
)

// host returns the heaps of one host's ranks. Unless onHeap, each has mappings of
// its own of one file, as processes do. Their timers never fire.
func host(ranks int, onHeap bool) []*Heap {
	p := placetest.Place(0, ranks)
	p.InProcess = onHeap
	var heaps []*Heap
	for rank, segment := range shmseg.OnHeap(p) {
		h := New(placetest.Place(rank, ranks), segment)
		h.sweepEvery, h.limits = math.MaxInt64, func() memlimit.Limits { return memlimit.Limits{} }
		heaps = append(heaps, h)
	}
	return heaps
}

func inBothMemories(t *testing.T, test func(t *testing.T, onHeap bool)) {
	t.Run("heap", func(t *testing.T) { test(t, true) })
	t.Run("file", func(t *testing.T) { test(t, false) })
}

func alloc(t require.TestingT, h *Heap, size int) []byte {
	mem, err := h.Alloc(size, true)
	require.NoError(t, err)
	require.Len(t, mem, size)
	return mem
}

func give(t require.TestingT, from, to *Heap, mem []byte) []byte {
	ref, err := from.Disown(mem)
	require.NoError(t, err)
	got, err := to.Adopt(ref, len(mem))
	require.NoError(t, err)
	require.Equal(t, ref, to.Locate(got))
	return got
}

// audit checks the records of a heap against each other.
func audit(t require.TestingT, h *Heap) {
	first, listed, away, idle := map[*arena]*block{}, 0, 0, 0
	note := func(b *block) {
		if b.at == 0 {
			first[b.arena] = b
		}
	}
	for class := 0; h.free.lists != nil && class < classes; class++ {
		if h.free.lists[class].Empty() == (h.free.occupied[class/64]>>(class%64)&1 != 0) {
			require.FailNow(t, "wrong bit", "class %d", class)
		}
		for b := range h.free.lists[class].All() {
			require.True(t, b.free && classOf(b.size) == class)
			listed++
			note(b)
		}
	}
	for ref, b := range h.live {
		if _, here := h.held[ref]; !here {
			away++
		}
		note(b)
	}
	for _, a := range h.own {
		at, users := 0, make([]int32, len(a.chunks))
		for b := first[a]; b != nil; b = b.after {
			require.True(t, b.at == at && b.free != (h.live[b.ref()] == b))
			require.True(t, b.after == nil || b.after.before == b && (!b.free || !b.after.free))
			at += b.size
			for i := b.at / chunkSize; !b.free && i*chunkSize < at; i++ {
				users[i]++
			}
			if b.free {
				listed--
			}
		}
		require.Equal(t, len(a.mem), at)
		for i, c := range a.chunks {
			require.True(t, c.users == users[i] && (c.committed || c.users == 0))
			if c.idle() {
				idle++
			}
		}
	}
	require.Equal(t, []int{0, away, idle}, []int{listed, h.away, h.idle})
}

// The model is a list of who holds what, and with which bytes.
func TestAgainstAModel(t *testing.T) {
	type holding struct {
		rank int
		mem  []byte
		mark byte
	}
	sizes := rapid.OneOf(rapid.IntRange(0, 300), rapid.IntRange(alignFrom-100, alignFrom+5000), rapid.IntRange(0, chunkSize+chunkSize/2))
	inBothMemories(t, func(t *testing.T, onHeap bool) {
		seeded.Check(t, func(t *rapid.T) {
			heaps, anyRank := host(3, onHeap), rapid.IntRange(0, 2)
			var model []holding
			intact := func(k holding) { require.Equal(t, len(k.mem), bytes.Count(k.mem, []byte{k.mark})) }
			pick := func(t *rapid.T) holding {
				if len(model) == 0 {
					t.Skip()
				}
				i := rapid.IntRange(0, len(model)-1).Draw(t, "block")
				k := model[i]
				model = slices.Delete(model, i, i+1)
				intact(k)
				return k
			}
			allocate := func(t *rapid.T) {
				k := holding{rank: anyRank.Draw(t, "rank")}
				k.mem = alloc(t, heaps[k.rank], sizes.Draw(t, "size"))
				intact(k)
				ref := heaps[k.rank].Locate(k.mem)
				_, align := shape(len(k.mem))
				require.Zero(t, addressOf(k.mem)%uint64(align))
				for _, other := range model {
					at := heaps[other.rank].Locate(other.mem)
					require.True(t, at+Ref(cap(other.mem)) < ref || ref+Ref(cap(k.mem)) < at, "blocks overlap")
				}
				k.mark = rapid.ByteMin(1).Draw(t, "mark")
				copy(k.mem, bytes.Repeat([]byte{k.mark}, len(k.mem)))
				model = append(model, k)
			}
			t.Repeat(map[string]func(*rapid.T){
				"alloc": allocate, "alloc too": allocate,
				"release": func(t *rapid.T) {
					k := pick(t)
					require.NoError(t, heaps[k.rank].Release(k.mem))
					require.ErrorIs(t, heaps[k.rank].Release(k.mem), errs.Arg)
				},
				"give": func(t *rapid.T) {
					k, to := pick(t), anyRank.Draw(t, "to")
					mem := give(t, heaps[k.rank], heaps[to], k.mem[:len(k.mem)-rapid.IntRange(0, len(k.mem)).Draw(t, "cut")])
					model = append(model, holding{to, mem, k.mark})
				},
				"sweep": func(t *rapid.T) {
					h := heaps[anyRank.Draw(t, "rank")]
					h.discardIdle(rapid.Bool().Draw(t, "all"))
					audit(t, h)
				},
			})
			for _, k := range model {
				intact(k)
				require.NoError(t, heaps[k.rank].Release(k.mem))
			}
			for _, h := range heaps {
				h.Close()
				audit(t, h)
				require.Empty(t, h.live)
			}
		})
	})
}

func TestRanksPassBlocksRoundAtOnce(t *testing.T) {
	const ranks, blocks, backlog = 4, 1000, 8
	type gift struct {
		ref  Ref
		size int
	}
	inBothMemories(t, func(t *testing.T, onHeap bool) {
		heaps, gifts := host(ranks, onHeap), make(chan gift, backlog)
		var givers, takers sync.WaitGroup
		for _, h := range heaps {
			givers.Go(func() {
				for i := range blocks {
					size := 1 + i*7919%(2*alignFrom)
					mem, err := h.Alloc(size, true)
					assert.NoError(t, err)
					assert.Equal(t, size, bytes.Count(mem, []byte{0}))
					mem[0], mem[size-1] = byte(size), byte(size)
					ref, err := h.Disown(mem)
					assert.NoError(t, err)
					gifts <- gift{ref, size}
				}
			})
			takers.Go(func() {
				for g := range gifts {
					mem, err := h.Adopt(g.ref, g.size)
					assert.NoError(t, err)
					assert.True(t, mem[0] == byte(g.size) && mem[g.size-1] == byte(g.size))
					assert.NoError(t, h.Release(mem))
					h.discardIdle(g.size%64 == 0)
				}
			})
		}
		givers.Wait()
		close(gifts)
		takers.Wait()
		for _, h := range heaps {
			h.Close()
			audit(t, h)
			require.Empty(t, h.live)
			require.Equal(t, firstArena, h.total, "released blocks are used again")
		}
	})
}

func TestArenasDoubleAndAreUsedAgain(t *testing.T) {
	h := host(1, false)[0]
	require.Nil(t, h.mapped.Load())
	require.Zero(t, h.Locate(make([]byte, 1)))
	for range 2 {
		var all [][]byte
		for range 24 {
			all = append(all, alloc(t, h, 1<<20))
		}
		require.Len(t, h.own, 4)
		for _, mem := range all {
			require.NoError(t, h.Release(mem))
		}
	}
	for range 3 { // the arena is hardly longer than the block
		require.NoError(t, h.Release(alloc(t, h, 40<<20)))
	}
	require.Len(t, h.own, 5)
}

func TestOnlyAHeldBlockCanBeLetGo(t *testing.T) {
	inBothMemories(t, func(t *testing.T, onHeap bool) {
		heaps := host(2, onHeap)
		h := heaps[0]
		mem, empty, given := alloc(t, h, 1000), alloc(t, h, 0), alloc(t, h, 10)
		theirs := give(t, h, heaps[1], given)
		longer, err := h.Resolve(h.Locate(mem), 1001)
		require.NoError(t, err)
		for name, bad := range map[string][]byte{
			"nil": nil, "foreign": make([]byte, 1000), "inside": mem[headerSize:], "longer": longer, "given": given, "theirs": theirs,
		} {
			require.ErrorIs(t, h.Release(bad), errs.Arg, name)
			_, err := h.Disown(bad)
			require.ErrorIs(t, err, errs.Arg, name)
		}
		whole, err := h.Held(mem[:0])
		require.NoError(t, err)
		require.Len(t, whole, 1000)
		require.NoError(t, h.Release(mem[:1]))
		require.NoError(t, h.Release(empty))
		audit(t, h)
	})
}

func TestBadRefs(t *testing.T) {
	inBothMemories(t, func(t *testing.T, onHeap bool) {
		heaps := host(2, onHeap)
		owner := heaps[0]
		kept, freed := owner.Locate(alloc(t, owner, 1000)), alloc(t, owner, 1000)
		given, err := owner.Disown(alloc(t, owner, 1000))
		require.NoError(t, err)
		require.NoError(t, owner.Release(freed))
		base := owner.own[0].base
		end := base + firstArena
		type span struct {
			ref  Ref
			size int
		}
		outside := []span{{0, 0}, {1, 1}, {base - 1, 1}, {end, 0}, {end - 1, 2}, {given, -1}, {given, math.MaxInt}, {math.MaxUint64, 1}, {1 << 63, 1}}
		inside := []span{{base, 1}, {kept, 1}, {owner.Locate(freed), 1}, {given + 1, 1}, {given + headerSize, 1}, {given, 1001}, {end - 1, 1}}
		for _, h := range heaps {
			for i, s := range slices.Concat(outside, inside) {
				_, err := h.Adopt(s.ref, s.size)
				require.ErrorIs(t, err, ErrBadRef, "%+v", s)
				if mem, err := h.Resolve(s.ref, s.size); i < len(outside) {
					require.ErrorIs(t, err, ErrBadRef, "%+v", s)
				} else {
					require.Equal(t, s.ref, h.Locate(mem))
				}
			}
		}
		_, err = heaps[1].Adopt(given, 1000)
		require.NoError(t, err)
		for _, h := range heaps {
			_, err = h.Adopt(given, 1000)
			require.ErrorIs(t, err, ErrBadRef, "adopted twice")
		}
	})
}

func TestAFalseRecordMapsNothing(t *testing.T) {
	inBothMemories(t, func(t *testing.T, onHeap bool) {
		heaps := host(2, onHeap)
		ref := heaps[0].Locate(alloc(t, heaps[0], 1))
		r := &heaps[0].records[0]
		r.count.Store(math.MaxUint32)
		at := r.extents[0].at
		for _, e := range []extent{{at, firstArena + os.Getpagesize()}, {at + 1, 100}, {0, math.MaxInt}, {at, -1}, {at, math.MaxInt}} {
			r.extents[0] = e
			_, err := heaps[1].Resolve(ref, 1)
			require.ErrorIs(t, err, ErrBadRef, "%+v", e)
		}
		require.Nil(t, heaps[1].mapped.Load())
	})
}

// A slice that is used after Release can cover the header of a newer block.
func TestSpoiltHeadersFreeNothingThatIsHeld(t *testing.T) {
	for name, link := range map[string]func(self, kept, theirs Ref) Ref{
		"nonsense": func(_, _, _ Ref) Ref { return 0xdeadbeef },
		"a cycle":  func(self, _, _ Ref) Ref { return self },
		"kept":     func(_, kept, _ Ref) Ref { return kept },
		"theirs":   func(_, _, theirs Ref) Ref { return theirs },
	} {
		heaps := host(2, false)
		h, other := heaps[0], heaps[1]
		kept, theirs, gone := alloc(t, h, 100), give(t, h, other, alloc(t, h, 100)), give(t, h, other, alloc(t, h, 100))
		require.NoError(t, other.Release(gone))
		ref := other.Locate(gone)
		h.own[0].header(ref).next.Store(uint64(link(ref, h.Locate(kept), other.Locate(theirs))))
		h.discardIdle(true)
		require.Len(t, h.live, 2, name)
		audit(t, h)

		clear(h.own[0].mem[:chunkSize])
		require.NoError(t, h.Release(kept))
		require.NoError(t, other.Release(theirs))
		h.Close()
		require.Empty(t, h.live, name)
	}
}

func TestImpossibleSizes(t *testing.T) {
	inBothMemories(t, func(t *testing.T, onHeap bool) {
		h := host(1, onHeap)[0]
		h.limits = memlimit.Read
		for _, size := range []int{-1, math.MinInt, math.MaxInt, maxBlock + 1, maxBlock} {
			_, err := h.Alloc(size, true)
			require.ErrorIs(t, err, errs.Arg, size)
		}
		require.Nil(t, h.mapped.Load())
	})
}

func BenchmarkAllocRelease(b *testing.B) {
	h := host(1, false)[0]
	for b.Loop() {
		mem, _ := h.Alloc(1<<20, false)
		_ = h.Release(mem)
	}
}
