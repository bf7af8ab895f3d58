package soak

import (
	"context"
	"slices"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/rma"
)

const (
	// windowBytes is past the longest piece in which a window's data moves.
	windowBytes = 600 << 10

	windowWords = 512
)

// windows are a pair on one communicator. Every step leaves them at rest, with a Fence.
type windows struct {
	c     *mpi.Comm
	bytes *rma.Window[byte]
	words *rma.Window[uint64]
}

func (l *lane) openWindows(c *mpi.Comm, allocate bool) windows {
	if allocate {
		return windows{c, ok(rma.Allocate[byte](c, windowBytes)), ok(rma.Allocate[uint64](c, windowWords))}
	}
	return windows{c, ok(rma.Create(c, placed(l, make([]byte, windowBytes)))), ok(rma.Create(c, placed(l, make([]uint64, windowWords))))}
}

func (w windows) free() {
	check(w.bytes.Free())
	check(w.words.Free())
}

// someWindows returns a pair that lasts for the job, or now and then a new one.
func (l *lane) someWindows() (w windows, release func()) {
	if l.oneIn(4) {
		w = l.openWindows(l.c, l.oneIn(2))
		return w, w.free
	}
	return pick(l.rng, l.windows...), func() {}
}

// puts writes a neighbour's window, and reads it back.
func (l *lane) puts() {
	ws, release := l.someWindows()
	w, me, n := ws.bytes, ws.c.Rank(), l.size(windowBytes-margin)
	at := l.rng.IntN(windowBytes - margin - n + 1)
	from, to := l.neighbours(ws.c)
	local, src := w.Local()[at:][:n], l.outgoing(n, me)
	copy(local[:n+margin], blanks(n+margin))
	check(w.Fence())
	switch l.rng.IntN(3) {
	case 0:
		check(w.Put(blanks(n), to, at)) // must not overtake the next
		check(w.Put(src, to, at))
		clear(src)
		check(w.Fence())
	case 1:
		ok(w.Iput(src, to, at).Wait())
		clear(src)
		check(w.Flush(to))
		check(w.Fence())
	default:
		check(w.PutNotify(src, to, at, uint64(l.key)))
		clear(src)
		source, note, err := notification(w, l.oneIn(2))
		must.Equal([]int{from, l.key}, []int{source, int(ok(note, err))})
	}
	landed(l.pattern(n, from), local)
	dst := l.landing(n)
	if l.oneIn(2) {
		check(w.Get(dst, to, at))
	} else {
		ok(wait(w.Iget(dst, to, at), l.rng.IntN(waitWays)))
	}
	landed(l.pattern(n, me), dst)
	check(w.Fence())
	release()
}

func notification(w *rma.Window[byte], byPolling bool) (from int, note uint64, err error) {
	if !byPolling {
		return w.WaitNotify(context.Background())
	}
	poll(func() (found bool) {
		found, from, note, err = w.TestNotify()
		return found || err != nil
	})
	return from, note, err
}

// atomics has every rank draw tickets from one, and add to its words.
func (l *lane) atomics() {
	ws, release := l.someWindows()
	c, w, target, n := ws.c, ws.words, l.rng.IntN(ws.c.Size()), l.rng.IntN(windowWords)
	clear(w.Local())
	check(w.Fence())
	check(rma.Accumulate(w, words(l.outgoing(8*n, c.Rank())), rma.Add, target, 1))
	tickets := make([]uint64, 1+l.rng.IntN(4))
	for i := range tickets {
		if (c.Rank()+i)%2 == 0 {
			tickets[i] = ok(rma.FetchAdd(w, 1, target, 0))
			continue
		}
		for !ok(rma.CompareAndSwap(w, tickets[i], tickets[i]+1, target, 0)) {
			tickets[i] = ok(rma.FetchAdd(w, 0, target, 0))
		}
	}
	check(w.Fence())
	if c.Rank() == target {
		matchWords(l.fold(mpi.Sum, n, c.Size()), w.Local()[1:][:n])
	}
	all, _, err := mpi.AllgatherAppend(c, nil, tickets)
	for i, ticket := range slices.Sorted(slices.Values(ok(all, err))) {
		must.Equal(uint64(i), ticket, "each ticket is drawn once")
	}
	check(w.Fence())
	release()
}

// locks has every rank replace a record on one: a version, and the bytes that it stands for.
func (l *lane) locks() {
	ws, release := l.someWindows()
	w, target, n := ws.bytes, l.rng.IntN(ws.c.Size()), l.size(windowBytes/8)
	read := func() byte {
		record := make([]byte, 1+n)
		check(w.Get(record, target, 0))
		l.expect(record[1:], n, int(record[0]))
		return record[0]
	}
	copy(w.Local(), append([]byte{0}, l.pattern(n, 0)...))
	check(w.Fence())
	check(w.Lock(target))
	version := read() + 1
	check(w.Put([]byte{version}, target, 0))
	check(w.Put(l.outgoing(n, int(version)), target, 1))
	check(w.Unlock(target))
	check(w.RLock(target))
	must.GreaterOrEqual(read(), version)
	check(w.RUnlock(target))
	check(w.Fence())
	must.Equal(ws.c.Size(), int(read()), "each rank wrote one version")
	check(w.Fence())
	release()
}
