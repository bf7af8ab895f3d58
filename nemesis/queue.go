package nemesis

import (
	"math/bits"
	"sync/atomic"

	"github.com/nempi/nempi/internal/hw"
)

// Cells come in three sizes, so that a burst of short packets from many
// senders does not use up the few that can hold a long one.
const (
	smallCell, smallCells   = 192, 64
	mediumCell, mediumCells = 2<<10 + hw.Line, 48
	largeCell, largeCells   = MaxPayload + hw.Line, 8

	classes  = 3
	allCells = smallCells + mediumCells + largeCells
)

// A cellClass is a run of equal cells, with one bit for each in a word of queue.taken.
type cellClass struct{ size, count, firstCell, firstByte int }

var cellClasses = [classes]cellClass{
	{smallCell, smallCells, 0, 0},
	{mediumCell, mediumCells, smallCells, smallCell * smallCells},
	{largeCell, largeCells, smallCells + mediumCells, smallCell*smallCells + mediumCell*mediumCells},
}

// queueWords are a receiver's cells, and the list of those that hold packets.
//
//	0     top          the cell pushed last, plus one; 0 when there is none
//	4     draining     set by the receiver from before it takes the list until it has released it
//	8     anyRecalled  set by a rank that has recalled a ring from this one, which polls this line anyway
//	128   taken        a bit for each cell that is in use
//	256   cells        the header of each cell, 128 bytes apart
//	…     data         their payloads
//
// A sender owns a cell from setting its bit until it pushes it, and the
// receiver from taking the list until it clears the bit. A push is one
// compare-and-swap, so a sender that stops half way blocks nobody. The receiver
// only ever takes the whole list, which is why a recycled top does no harm.
type queueWords struct {
	top                   atomic.Uint32
	draining, anyRecalled atomic.Bool
	_                     [hw.Apart - 12]byte
	taken                 [classes]atomic.Uint64
	_                     [hw.Apart - 8*classes]byte
	cells                 [allCells]cell
	data                  [smallCell*smallCells + mediumCell*mediumCells + largeCell*largeCells]byte
}

// A queue is a handle on those, and on the cell that the receiver keeps for each
// local rank. The indexes of these follow the others'.
type queue struct {
	*queueWords
	private []cell
}

type cell struct {
	header Header
	next   uint32      // like top: the older cell; once the receiver has the list, the newer one
	taken  atomic.Bool // in a private cell, what the bit is for the others
	from   uint16      // the sender's local rank
	length uint16
	rest   uint16 // if not 0, this is a fragment, and so many more bytes follow
	ring   uint16 // if not 0, this is no packet: the sender moves to this ring, less one
	// A short payload lies here, beside the header, and not in data.
	inline [inlineCell]byte
}

const inlineCell = hw.Apart - 48

func (q *queue) cell(index int) *cell {
	if index >= allCells {
		return &q.private[index-allCells]
	}
	return &q.cells[index]
}

// take claims a cell that holds n bytes, from the smallest class that has one.
func (q *queue) take(n int) (index int, ok bool) {
	for c := range cellClasses {
		class, taken := &cellClasses[c], &q.taken[c]
		for n <= class.size {
			used := taken.Load()
			free := bits.TrailingZeros64(^used)
			if free >= class.count {
				break
			}
			if taken.CompareAndSwap(used, used|1<<free) { // pairs with the And in release
				index = class.firstCell + free
				q.cells[index].reset(n)
				return index, true
			}
		}
	}
	return 0, false
}

// takeAny claims a cell for as many as it can of n bytes from that local rank.
func (q *queue) takeAny(n, from int) (index int, ok bool) {
	for c := classes - 1; c >= 0; c-- {
		if index, ok = q.take(min(n, cellClasses[c].size)); ok {
			return index, true
		}
	}
	if q.private[from].taken.Swap(true) { // pairs with the Store in release
		return 0, false
	}
	q.private[from].reset(min(n, inlineCell))
	return allCells + from, true
}

func (c *cell) reset(length int) { c.length, c.rest, c.ring = uint16(length), 0, 0 }

// idle reports whether the receiver has no cell to release, so that only senders hold any.
func (q *queue) idle() bool { return q.top.Load() == 0 && !q.draining.Load() }

func classOf(index int) int {
	c := classes - 1
	for index < cellClasses[c].firstCell {
		c--
	}
	return c
}

func (q *queue) payload(index int) []byte {
	c := q.cell(index)
	if c.length <= inlineCell {
		return c.inline[:c.length]
	}
	class := &cellClasses[classOf(index)]
	return q.data[class.firstByte+(index-class.firstCell)*class.size:][:c.length]
}

// push hands a filled cell to the receiver.
func (q *queue) push(index int) {
	for {
		top := q.top.Load()
		q.cell(index).next = top
		if q.top.CompareAndSwap(top, uint32(index+1)) { // pairs with the Swap in takeAll
			return
		}
	}
}

// takeAll empties the list, and returns its oldest cell plus one, with next
// leading to the newer ones.
func (q *queue) takeAll() uint32 {
	var oldest uint32
	for link := q.top.Swap(0); link != 0; {
		c := q.cell(int(link - 1))
		link, c.next, oldest = c.next, oldest, link
	}
	return oldest
}

func (q *queue) release(index int) {
	if index >= allCells {
		q.cell(index).taken.Store(false)
		return
	}
	c := classOf(index)
	q.taken[c].And(^(1 << (index - cellClasses[c].firstCell)))
}
