package layout

import (
	"unsafe"

	"github.com/nempi/nempi/internal/errs"
)

// This file is for memory of C's, which is known by its address and has no Go type.

// Opaque returns the type of size bytes with that alignment. It matches any kinds.
func Opaque(size, align int) *Type {
	if size == 0 {
		return (&Type{align: 1}).seal("bytes")
	}
	all := interval{0, size}
	t := &Type{size: size, unit: size, bounds: all, touched: all, align: align, shape: run(size), kinds: &basicSequences[Raw]}
	return t.seal("bytes")
}

// firstMapped is the lowest address that Linux maps by default. Go takes a pointer below it for corruption.
const firstMapped = 4096

// ErrNullAddress is that of a buffer which would touch the lowest page.
var ErrNullAddress = errs.New(errs.Arg, "the buffer is at a null address")

// At returns the n bytes at an address, which must be mapped unless n is 0.
// It may be in memory that Go has lent to C, which -race would take for a stray pointer.
//
//go:nocheckptr
func At(address uintptr, n int) ([]byte, error) {
	switch {
	case n == 0:
		return nil, nil
	case int(address) < firstMapped || int(address)+n < 0:
		return nil, ErrNullAddress
	}
	return unsafe.Slice((*byte)(unsafe.Add(nil, address)), n), nil
}

// TypedAt is Typed for items whose offset 0 is at an address. They may lie below it, and
// with an address of 0 their offsets are addresses. Items without gaps count as bytes.
func TypedAt(address uintptr, count int, t *Type) (Buffer, error) {
	b, touched, err := t.items(count)
	if err != nil {
		return Buffer{}, err
	}
	b.mem, err = At(address+uintptr(touched.lo), touched.length())
	if !b.gaps {
		return Dense(b.mem, Byte), err
	}
	return b, err
}

// AddressOf returns that of mem's first byte.
func AddressOf(mem []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(mem))) }
