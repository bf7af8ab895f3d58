package arena

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nempi/nempi/internal/hw"
	"github.com/nempi/nempi/shmseg"
)

// maxArenas fills a record to 2 KiB. Doubling reaches maxBlock in 25.
const maxArenas = 112

// A record is one rank's part of the table of arenas.
//
//	0    released  the newest block on the rank's stack of released blocks
//	128  count     how many of extents are published
//	132  closed    the rank allocates no more, and may never empty its stack
//	136  taken     in local rank 0 only: how much of the annex has been handed out
//	256  extents   the rank's arenas
type record struct {
	released atomic.Uint64 // any rank pushes; the owner swaps in 0
	_        [hw.Apart - 8]byte
	count    atomic.Uint32 // the owner writes
	closed   atomic.Bool   // the owner writes
	taken    atomic.Int64  // any rank adds
	_        [hw.Apart - 16]byte
	extents  [maxArenas]extent // the owner writes each once, before count covers it
}

// An extent is an arena's place in the annex.
type extent struct{ at, size int }

// An arena is an extent that this rank has mapped.
type arena struct {
	mem    []byte
	base   Ref     // of mem[0]: its offset in the annex
	owner  int     // a local rank
	chunks []chunk // at the owner only, under Heap.mu
}

// bytes returns size bytes from ref on, which the caller has checked.
func (a *arena) bytes(ref Ref, size int) []byte {
	return a.mem[ref-a.base:][:size:max(size, 1)]
}

// A directory publishes this rank's arenas, and maps those of others.
type directory struct {
	annex   *shmseg.Annex
	start   int // of the annex
	records shmseg.Table[record]
	local   int

	mapping sync.Mutex            // held to replace mapped
	mapped  atomic.Pointer[atlas] // nil until an arena is mapped
}

// An atlas lists the mapped arenas in two orders. It never changes.
type atlas struct{ byAddress, byRef index }

// An index is sorted by start.
type index []indexEntry

type indexEntry struct {
	start uint64
	arena *arena
}

// after returns the position of the first entry that starts after key.
func (x index) after(key uint64) int {
	lo, hi := 0, len(x)
	for lo < hi {
		if mid := (lo + hi) / 2; x[mid].start <= key {
			lo = mid + 1
		} else {
			hi = mid
		}
	}
	return lo
}

// find returns the arena that key lies in, or nil, and how far in.
func (x index) find(key uint64) (*arena, int) {
	if i := x.after(key) - 1; i >= 0 && key-x[i].start < uint64(len(x[i].arena.mem)) {
		return x[i].arena, int(key - x[i].start)
	}
	return nil, 0
}

// with returns a copy that has one more entry.
func (x index) with(start uint64, a *arena) index {
	return slices.Insert(slices.Clone(x), x.after(start), indexEntry{start, a})
}

// add makes and publishes an arena of this rank's.
func (d *directory) add(size int) (*arena, error) {
	d.mapping.Lock()
	defer d.mapping.Unlock()
	mine, taken := &d.records[d.local], &d.records[0].taken
	count := mine.count.Load()
	if count >= maxArenas {
		return nil, fmt.Errorf("this rank's shared memory is in %d pieces, which is the limit; raise ulimit -v", count)
	}
	end := taken.Add(int64(size))
	at := roundUp(d.start, chunkSize) + int(end) - size
	mem, err := d.annex.Add(at, size)
	if err != nil {
		taken.CompareAndSwap(end, end-int64(size)) // or else the file keeps a hole
		return nil, err
	}
	mine.extents[count] = extent{at, size}
	mine.count.Store(count + 1) // pairs with the load in mapOthers
	return d.enter(mem, at, d.local), nil
}

// enter adds a mapping to the atlas, under d.mapping.
func (d *directory) enter(mem []byte, at, owner int) *arena {
	a := &arena{mem: mem, base: Ref(at), owner: owner}
	var old atlas
	if m := d.mapped.Load(); m != nil {
		old = *m
	}
	d.mapped.Store(&atlas{old.byAddress.with(addressOf(mem), a), old.byRef.with(uint64(at), a)})
	return a
}

// Locate returns the Ref of mem's start, or 0 unless all of mem lies in an arena
// that this rank has mapped. It takes no lock.
func (d *directory) Locate(mem []byte) Ref {
	if d.mapped.Load() == nil {
		return 0
	}
	_, ref := d.locate(mem)
	return ref
}

func (d *directory) locate(mem []byte) (*arena, Ref) {
	if m := d.mapped.Load(); m != nil {
		if a, at := m.byAddress.find(addressOf(mem)); a != nil && len(mem) <= len(a.mem)-at {
			return a, a.base + Ref(at)
		}
	}
	return nil, 0
}

// Resolve returns the size bytes at a Ref from another rank, if they lie in one
// arena. It maps that on first use, and otherwise takes no lock.
func (d *directory) Resolve(ref Ref, size int) ([]byte, error) {
	a, err := d.find(ref, size)
	if err != nil {
		return nil, err
	}
	return a.bytes(ref, size)[:size:size], nil
}

// find returns the arena that holds size bytes from ref on.
func (d *directory) find(ref Ref, size int) (a *arena, err error) {
	a = d.known(ref)
	if a == nil {
		if a, err = d.mapOthers(ref); err != nil {
			return nil, err
		}
	}
	if size < 0 || size > len(a.mem)-int(ref-a.base) {
		return nil, fmt.Errorf("%w: %d bytes at %#x do not lie in one arena", ErrBadRef, size, ref)
	}
	return a, nil
}

// known returns the mapped arena that ref lies in, or nil.
func (d *directory) known(ref Ref) (a *arena) {
	if m := d.mapped.Load(); m != nil {
		a, _ = m.byRef.find(uint64(ref))
	}
	return a
}

// mapOthers maps the neighbour's arena that ref lies in.
func (d *directory) mapOthers(ref Ref) (*arena, error) {
	d.mapping.Lock()
	defer d.mapping.Unlock()
	if a := d.known(ref); a != nil {
		return a, nil
	}
	for owner := range d.records {
		r := &d.records[owner]
		for _, e := range r.extents[:min(r.count.Load(), maxArenas)] {
			if owner == d.local || e.at < d.start || ref < Ref(e.at) || ref-Ref(e.at) >= Ref(e.size) {
				continue
			}
			mem, err := d.annex.Map(e.at, e.size)
			if errors.Is(err, shmseg.ErrNoExtent) {
				return nil, fmt.Errorf("%w: %#x: %w", ErrBadRef, ref, err)
			}
			if err != nil {
				return nil, err
			}
			return d.enter(mem, e.at, owner), nil
		}
	}
	return nil, fmt.Errorf("%w: %#x lies in no arena", ErrBadRef, ref)
}
