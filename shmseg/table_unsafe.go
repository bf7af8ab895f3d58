package shmseg

import (
	"fmt"
	"unsafe"

	"github.com/nempi/nempi/internal/hw"
)

// A Table is one T in shared memory for each rank of the host, indexed by local rank.
type Table[T any] []T

// Carve takes the segment's next table. Every rank must carve the same tables
// in the same order. T must hold no pointers, and its size must be a multiple
// of hw.Apart. A table that does not fit is a fault in the engine, and panics.
func Carve[T any](s *Segment) Table[T] { return carve[T](s, s.ranks) }

// Pairs are one T in shared memory for each ordered pair of the host's ranks.
type Pairs[T any] struct {
	all   []T
	ranks int
}

// CarvePairs is Carve for the segment's one table of pairs, whose T has pairBytes.
func CarvePairs[T any](s *Segment) Pairs[T] { return Pairs[T]{carve[T](s, s.ranks*s.ranks), s.ranks} }

// Row returns the pairs that start with the given local rank.
func (p Pairs[T]) Row(local int) Table[T] { return p.all[local*p.ranks:][:p.ranks] }

func carve[T any](s *Segment, count int) []T {
	var zero *T
	size := int(unsafe.Sizeof(*zero))
	end := s.carved + size*count
	if size%hw.Apart != 0 || end > len(s.mem) {
		panic(fmt.Sprintf("shmseg: a table of %T, %d bytes each, does not fit at offset %d of %d", zero, size, s.carved, len(s.mem)))
	}
	table := unsafe.Slice((*T)(unsafe.Pointer(&s.mem[s.carved])), count)
	s.carved = (end + page - 1) &^ (page - 1)
	return table
}

// alignedHeap returns n zeroed bytes that start on a page.
func alignedHeap(n int) []byte {
	mem := make([]byte, n+page)
	skip := int(-uintptr(unsafe.Pointer(&mem[0])) % page)
	return mem[skip : skip+n]
}
