//go:build libmpi

package libmpi

// This file reads and writes the program's memory, and translates the ABI's ranks, tags and statuses.

// #include "backend.h"
import "C"

import (
	"math"
	"sync/atomic"
	"unsafe"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/layout"
)

// A handle is any of the ABI's: an MPI_Comm, an MPI_Request, and so on.
type handle = C.int

// An address is a pointer of the program's. It may be a special value, such as MPI_IN_PLACE.
type address = C.uintptr_t

var inPlace = C.nempi_in_place()

// ints is an argument that points to integers or handles, which may have 4 bytes or 8.
type ints C.nempi_ints

// given reports whether the call has this argument.
func (a ints) given() bool { return a.width != 0 }

// need fails if the call has this argument, and it is null.
func (a ints) need() {
	if a.at == 0 && a.given() {
		fail(C.MPI_ERR_ARG, "a pointer that the call needs is null")
	}
}

// pointer is not checked, for the reason that layout.At gives.
//
//go:nocheckptr
func (a ints) pointer(i int) unsafe.Pointer {
	a.need()
	return unsafe.Add(nil, int(a.at)+i*int(a.width))
}

func (a ints) get(i int) int {
	if a.width == 4 {
		return int(*(*int32)(a.pointer(i)))
	}
	return *(*int)(a.pointer(i))
}

// set does nothing if the call lacks the argument. A value that does not fit becomes MPI_UNDEFINED.
func (a ints) set(i, value int) {
	switch {
	case a.width == 8:
		*(*int)(a.pointer(i)) = value
	case a.width == 4 && int(int32(value)) == value:
		*(*int32)(a.pointer(i)) = int32(value)
	case a.width == 4:
		*(*int32)(a.pointer(i)) = C.MPI_UNDEFINED
	}
}

func (a ints) handle() handle     { return handle(a.get(0)) }
func (a ints) setHandle(h handle) { a.set(0, int(h)) }
func (a ints) put(value int)      { a.set(0, value) }
func (a ints) putFlag(flag bool)  { a.set(0, bit(flag)) }

func (a ints) read(n int) []int {
	if n > 0 {
		a.need()
	}
	values := make([]int, n)
	for i := range values {
		values[i] = a.get(i)
	}
	return values
}

func (a ints) write(values []int) {
	for i, value := range values {
		a.set(i, value)
	}
}

func bit(flag bool) int {
	if flag {
		return 1
	}
	return 0
}

// memory returns the n bytes at an address.
func memory(at address, n int) []byte {
	mem, err := layout.At(uintptr(at), n)
	check(err)
	return mem
}

func addressOf(mem []byte) address { return address(layout.AddressOf(mem)) }

// text returns a string of the program's.
func text(s *C.char) string {
	if s == nil {
		fail(C.MPI_ERR_ARG, "a string that the call needs is null")
	}
	return C.GoString(s)
}

// putText writes as much of s as fits in room bytes with its final zero, and returns how much that is.
func putText(dst *C.char, room int, s string) int {
	if dst == nil {
		fail(C.MPI_ERR_ARG, "the room for a string is null")
	}
	n := min(len(s), room-1)
	copy(unsafe.Slice((*byte)(unsafe.Pointer(dst)), n+1), s[:n]+"\x00")
	return n
}

// listed returns an array of C's, up to its last entry, which is not part of it.
func listed[T any](first *T, last func(*T) bool) []T {
	n := 0
	for !last(&unsafe.Slice(first, n+1)[n]) {
		n++
	}
	return unsafe.Slice(first, n)
}

func basics() []C.nempi_basic {
	return listed((*C.nempi_basic)(unsafe.Pointer(&C.nempi_basics)), func(b *C.nempi_basic) bool { return b.name == nil })
}

func classes() []C.struct_nempi_class {
	return listed((*C.struct_nempi_class)(unsafe.Pointer(&C.nempi_classes)), func(c *C.struct_nempi_class) bool { return c.name == nil })
}

// A cell is an integer in C's memory, to which the program gets a pointer.
type cell struct{ at *C.MPI_Aint }

func newCell(value int) cell {
	c := cell{(*C.MPI_Aint)(C.malloc(C.sizeof_MPI_Aint))}
	*c.at = C.MPI_Aint(value)
	return c
}

func (c cell) address() address { return address(uintptr(unsafe.Pointer(c.at))) }
func (c cell) free()            { C.free(unsafe.Pointer(c.at)) }

// publish stores a word that the front loads without a lock.
func publish(word *C.int, value C.int) {
	atomic.StoreInt32((*int32)(unsafe.Pointer(word)), int32(value))
}

// load is for a word that is published.
func load(word *C.int) C.int { return C.int(atomic.LoadInt32((*int32)(unsafe.Pointer(word)))) }

func convertLongDouble(to, from []byte, toBinary128 bool) {
	C.nempi_convert_long_double(unsafe.Pointer(&to[0]), unsafe.Pointer(&from[0]), C.int(bit(toBinary128)))
}

// statusAt returns an entry of an array of statuses, or nil if those are ignored.
func statusAt(statuses *C.MPI_Status, i int) *C.MPI_Status {
	if statuses == nil {
		return nil
	}
	return &unsafe.Slice(statuses, i+1)[i]
}

// putStatus fills in all but MPI_ERROR. s has the engine's values for ProcNull and the wildcards.
func putStatus(dst *C.MPI_Status, s *p2p.Status, cancelled bool) {
	if dst == nil {
		return
	}
	dst.MPI_SOURCE, dst.MPI_TAG, dst.count_hi_and_cancelled = C.int(rankInC(s.Source)), C.int(s.Tag), C.int(bit(cancelled))
	if s.Tag == p2p.AnyTag {
		dst.MPI_TAG = C.MPI_ANY_TAG
	}
	putBytes(dst, s.Bytes)
}

func putBytes(dst *C.MPI_Status, n int) {
	dst.count_lo, dst.count_hi_and_cancelled = C.int(n&math.MaxUint32), C.int(n>>32<<1)|dst.count_hi_and_cancelled&1
}

func needStatus(s *C.MPI_Status) *C.MPI_Status {
	if s == nil {
		fail(C.MPI_ERR_ARG, "the status is null, or MPI_STATUS_IGNORE")
	}
	return s
}

func bytesOf(s *C.MPI_Status) int { return int(C.nempi_bytes_of(needStatus(s))) }

// rankInC translates one of the engine's.
func rankInC(rank int) int {
	switch rank {
	case p2p.ProcNull:
		return C.MPI_PROC_NULL
	case p2p.AnySource:
		return C.MPI_ANY_SOURCE
	}
	return rank
}
