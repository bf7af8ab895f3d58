//go:build libmpi

package libmpi

// Packing, in a message's own form and in external32.

// #include "backend.h"
import "C"

import "slices"

// advance returns the next n bytes of a packed buffer, and moves its position past them.
func advance(packed address, size int, position ints, n int) []byte {
	at := position.get(0)
	if at < 0 || size < 0 {
		fail(C.MPI_ERR_ARG, "the position %d or the size %d is negative", at, size)
	}
	if n > size-at {
		fail(C.MPI_ERR_TRUNCATE, "the items take %d bytes, and the packed buffer has %d from position %d on", n, size-at, at)
	}
	mem := memory(packed+address(at), n)
	position.put(at + n)
	return mem
}

//export nempi_Pack
func nempi_Pack(c handle, packing int, b buffer, packed address, size int, position ints) (code C.int) {
	defer catch(&code)
	commOf(c)
	items := b.described()
	if mem := advance(packed, size, position, items.Size()); packing != 0 {
		items.Pack(mem, 0)
	} else {
		items.Unpack(mem, 0)
	}
	return
}

//export nempi_Pack_size
func nempi_Pack_size(c handle, n int, t handle, size ints) (code C.int) {
	defer catch(&code)
	commOf(c)
	size.put(product(count(n), datatypeOf(t).size))
	return
}

func externalSize(format *C.char, n int, t handle) int {
	if text(format) != "external32" {
		fail(C.MPI_ERR_UNSUPPORTED_DATAREP, "the representation %q is not \"external32\"", text(format))
	}
	return product(count(n), datatypeOf(t).external)
}

//export nempi_Pack_external_size
func nempi_Pack_external_size(format *C.char, n int, t handle, size ints) (code C.int) {
	defer catch(&code)
	size.put(externalSize(format, n, t))
	return
}

//export nempi_Pack_external
func nempi_Pack_external(format *C.char, packing int, b buffer, packed address, size int, position ints) (code C.int) {
	defer catch(&code)
	items := b.described()
	native := packedCopy(&items)
	t := translation{native: native.Span(), outward: packing != 0}
	t.external = advance(packed, size, position, externalSize(format, int(b.count), b.datatype))
	t.items(int(b.count), datatypeOf(b.datatype))
	if packing == 0 {
		items.Unpack(native.Span(), 0)
	}
	return
}

// A translation goes along packed items and their external32 form, which is big-endian. This machine is not.
type translation struct {
	native, external []byte
	outward          bool
}

func (t *translation) items(n int, of *datatype) {
	switch {
	case of.size == 0:
	case len(of.parts) == 0:
		for range n * int(of.basic.inC.numbers) {
			t.number(of.basic.inC)
		}
	default:
		for range n {
			for _, p := range of.parts {
				t.items(p.count, p.of)
			}
		}
	}
}

func (t *translation) number(b *C.nempi_basic) {
	native, external := t.native[:b.size/b.numbers], t.external[:b.external]
	t.native, t.external = t.native[len(native):], t.external[len(external):]
	if t.outward {
		if b.holds == C.NEMPI_LONG_DOUBLE {
			convertLongDouble(native, native, true)
		}
		copy(external, native)
		slices.Reverse(external)
		return
	}
	var fill byte // of a number that is shorter in external32
	if b.holds == C.NEMPI_SIGNED {
		fill = byte(int8(external[0]) >> 7)
	}
	slices.Reverse(native[:copy(native, external)])
	for i := len(external); i < len(native); i++ {
		native[i] = fill
	}
	if b.holds == C.NEMPI_LONG_DOUBLE {
		convertLongDouble(native, native, false)
	}
}
