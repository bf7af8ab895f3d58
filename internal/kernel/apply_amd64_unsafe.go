//go:build amd64 && !portable && !race

package kernel

import (
	"reflect"
	"unsafe"

	"golang.org/x/sys/cpu"
)

const (
	vector = 32 // bytes
	// maxCall bounds the bytes of one call to assembly, which cannot be preempted:
	// a garbage collection waits some microseconds for it at most.
	maxCall = 64 << 10
)

// A loop combines a whole number of vectors, at any alignment.
// It is an index into the table in loops_amd64.s, and not a func, through which its operands would escape.
type loop int

const (
	noLoop loop = iota
	sum8
	sum16
	sum32
	sum64
	sumFloat32
	sumFloat64
	minInt8
	minInt16
	minInt32
	minInt64
	minUint8
	minUint16
	minUint32
	minUint64
	minFloat32
	minFloat64
	maxInt8
	maxInt16
	maxInt32
	maxInt64
	maxUint8
	maxUint16
	maxUint32
	maxUint64
	maxFloat32
	maxFloat64
	andBits
	orBits
	xorBits
	loopCount
)

var loops = [reflect.UnsafePointer + 1][ops]loop{
	reflect.Bool:       {And: andBits, Or: orBits},
	reflect.Int8:       {sum8, minInt8, maxInt8, andBits, orBits, xorBits},
	reflect.Int16:      {sum16, minInt16, maxInt16, andBits, orBits, xorBits},
	reflect.Int32:      {sum32, minInt32, maxInt32, andBits, orBits, xorBits},
	reflect.Int64:      {sum64, minInt64, maxInt64, andBits, orBits, xorBits},
	reflect.Int:        {sum64, minInt64, maxInt64, andBits, orBits, xorBits},
	reflect.Uint8:      {sum8, minUint8, maxUint8, andBits, orBits, xorBits},
	reflect.Uint16:     {sum16, minUint16, maxUint16, andBits, orBits, xorBits},
	reflect.Uint32:     {sum32, minUint32, maxUint32, andBits, orBits, xorBits},
	reflect.Uint64:     {sum64, minUint64, maxUint64, andBits, orBits, xorBits},
	reflect.Uint:       {sum64, minUint64, maxUint64, andBits, orBits, xorBits},
	reflect.Uintptr:    {sum64, minUint64, maxUint64, andBits, orBits, xorBits},
	reflect.Float32:    {Sum: sumFloat32, Min: minFloat32, Max: maxFloat32},
	reflect.Float64:    {Sum: sumFloat64, Min: minFloat64, Max: maxFloat64},
	reflect.Complex64:  {Sum: sumFloat32},
	reflect.Complex128: {Sum: sumFloat64},
}

// Available reports whether this build and processor have kernels.
func Available() bool { return cpu.X86.HasAVX2 }

// wide lets the simplest loops use AVX-512. They need no VBMI2, but the processors
// that lack it lower their clock for such vectors, which slows the whole program.
var wide = cpu.X86.HasAVX512BW && cpu.X86.HasAVX512VBMI2

// Apply sets dst[i] = dst[i] ∘ src[i] for the first elements, and returns how
// many: none, if it has no kernel for T's kind. src is as long as dst, and is
// either dst itself or apart from it.
func Apply[T any](op Op, dst, src []T) (done int) {
	size := int(unsafe.Sizeof(dst[0]))
	d, s := unsafe.Pointer(unsafe.SliceData(dst)), unsafe.Pointer(unsafe.SliceData(src[:len(dst)]))
	return loops[reflect.TypeFor[T]().Kind()][op].run(d, s, len(dst)*size) / max(size, 1)
}

// ApplyBytes is Apply on the bytes of numbers of that kind, and counts in bytes.
func ApplyBytes(op Op, kind reflect.Kind, dst, src []byte) (done int) {
	return loops[kind][op].run(unsafe.Pointer(unsafe.SliceData(dst)), unsafe.Pointer(unsafe.SliceData(src[:len(dst)])), len(dst))
}

// run returns how many of the bytes it has combined.
func (l loop) run(dst, src unsafe.Pointer, bytes int) int {
	if l == noLoop || !Available() {
		return 0
	}
	bytes &^= vector - 1
	for at := 0; at < bytes; at += maxCall {
		l.call(unsafe.Add(dst, at), unsafe.Add(src, at), min(bytes-at, maxCall))
	}
	return bytes
}

// call stays a function for its stack check, where a goroutine that was asked to
// yield does so. A signal alone would nearly always find it in assembly.
//
//go:noinline
func (l loop) call(dst, src unsafe.Pointer, bytes int) { combine(dst, src, bytes, l) }

// combine runs a loop other than noLoop.
//
//go:noescape
func combine(dst, src unsafe.Pointer, bytes int, l loop)
