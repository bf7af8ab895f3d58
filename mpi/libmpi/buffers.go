//go:build libmpi

package libmpi

// The program's buffers, as the engine takes them.

// #include "backend.h"
import "C"

import (
	"math"
	"math/bits"

	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi"
)

// A buffer is an address, a count and a datatype.
type buffer C.nempi_buffer

func (b buffer) inPlace() bool { return b.at == inPlace }

// describe checks b, and makes dst the same memory.
func (b *buffer) describe(dst *layout.Buffer) {
	// Most buffers need none of the calls below, which together cost a tenth of a short message.
	if t := predefinedType(b.datatype); t != nil && t.dense && uint(b.count) <= math.MaxInt32 {
		if mem, err := layout.At(uintptr(b.at), int(b.count)*t.size); err == nil && len(mem) > 0 {
			dst.SetDense(mem, layout.Byte)
			return
		}
	}
	n, t := count(int(b.count)), committedType(b.datatype)
	if b.at == inPlace {
		fail(C.MPI_ERR_BUFFER, "MPI_IN_PLACE cannot stand for this buffer")
	}
	if t.dense {
		dst.SetDense(memory(b.at, product(n, t.size)), layout.Byte)
		return
	}
	var err error
	*dst, err = layout.TypedAt(uintptr(b.at), n, t.layout)
	check(err)
}

func (b buffer) described() (dst layout.Buffer) {
	b.describe(&dst)
	return dst
}

func (b buffer) view() mpi.View { return viewOf(b.described()) }

// times returns the buffer of n blocks, each as long as b.
func (b buffer) times(n int) buffer {
	b.count = C.MPI_Count(product(count(int(b.count)), n))
	return b
}

// product multiplies two numbers that are not negative.
func product(a, b int) int {
	high, low := bits.Mul64(uint64(a), uint64(b))
	if high != 0 || low > math.MaxInt {
		fail(C.MPI_ERR_COUNT, "%d times %d is more than memory can hold", a, b)
	}
	return int(low)
}

func viewOf(b layout.Buffer) mpi.View { return mpi.View(layout.NewView(b, nil)) }

// packedCopy returns b's bytes in new memory.
func packedCopy(b *layout.Buffer) layout.Buffer {
	mem := make([]byte, b.Size())
	b.Pack(mem, 0)
	return layout.Dense(mem, layout.Byte)
}

// parts is a buffer with a part for each rank.
type parts C.nempi_parts

func (p *parts) inPlace() bool { return buffer(p.whole).inPlace() }

func (p *parts) part(i int) layout.Buffer {
	b, counts, displacements, types := buffer(p.whole), ints(p.counts), ints(p.displacements), ints(p.datatypes)
	switch {
	case b.inPlace(): // which describe refuses
	case types.given():
		b.count, b.datatype = C.MPI_Count(counts.get(i)), handle(types.get(i))
		if b.count == 0 { // programs pass any datatype with it
			return layout.Buffer{}
		}
		b.at += address(displacements.get(i))
	case counts.given():
		b.count = C.MPI_Count(counts.get(i))
		b.at += address(displacements.get(i) * datatypeOf(b.datatype).extent())
	default:
		b.at += address(i * int(b.count) * datatypeOf(b.datatype).extent())
	}
	return b.described()
}

func (p *parts) views(n int) []mpi.View {
	views := make([]mpi.View, n)
	for i := range views {
		views[i] = viewOf(p.part(i))
	}
	return views
}
