package kernel_test

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/kernel"
	"github.com/nempi/nempi/mpi"
)

const seed = 1

// edges are the bit patterns, by width, at which an order or a sum goes wrong.
var edges = map[int][]uint64{
	1: {0, 1, 0x7f, 0x80, 0xff},
	2: {0, 1, 0x7fff, 0x8000, 0xffff},
	4: {0, 1, 1 << 31, 1<<31 - 1, 1<<32 - 1, 0x7f800000, 0xff800000, 0x7fc00000, 0xffc00005, 0x7f800002, 0x7f7fffff, 0x3f800000},
	8: {0, 1, 1 << 63, 1<<63 - 1, math.MaxUint64, 1 << 31, 1 << 32, 0x7ff << 52, 0xfff << 52, 0x7ff8 << 48, 0xfff8<<48 | 5, 0x7ff<<52 | 2, 0x3ff << 52},
}

// noise returns n words of a width, half of them edges.
func noise(r *rand.Rand, n, width int) []byte {
	var mem []byte
	for i := range n {
		word := r.Uint64()
		if r.IntN(2) == 0 {
			word = edges[width][r.IntN(len(edges[width]))]
		}
		mem = binary.LittleEndian.AppendUint64(mem, word)[:(i+1)*width]
	}
	return mem
}

func elements[T any](mem []byte) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(&mem[0])), len(mem)/int(unsafe.Sizeof(*new(T))))
}

// twin runs op an element at a time, which is too few for a kernel.
func twin[T any](op mpi.Op[T], dst, src []T) {
	for i := range dst {
		op(dst[i:i+1], src[i:i+1])
	}
}

// agree compares the whole of both buffers, so a stray write shows too.
func agree[T any](t *testing.T, which kernel.Op, op mpi.Op[T]) {
	t.Run(fmt.Sprintf("%T/op%d", *new(T), which), func(t *testing.T) {
		size, width := int(unsafe.Sizeof(*new(T))), int(unsafe.Alignof(*new(T)))
		lanes := 32 / size
		r := rand.New(rand.NewPCG(seed, uint64(which)))
		pool := noise(r, 256<<10/width, width)
		draw := func(n int) []byte {
			at := r.IntN((len(pool)-n*size)/width) * width
			return slices.Clone(pool[at : at+n*size])
		}
		check := func(n, dstAt, srcAt int) {
			got, src := draw(n+2*lanes), draw(n+2*lanes)
			want, srcBefore := slices.Clone(got), slices.Clone(src)
			op(elements[T](got)[dstAt:][:n], elements[T](src)[srcAt:][:n])
			twin(op, elements[T](want)[dstAt:][:n], elements[T](src)[srcAt:][:n])
			if !bytes.Equal(want, got) || !bytes.Equal(srcBefore, src) {
				require.Equal(t, want, got, "seed %d: %d elements at %d and %d", seed, n, dstAt, srcAt)
				t.Fatal("src has changed")
			}
		}
		for n := range kernel.Least + 9*lanes {
			for at := range lanes {
				check(n, at, (at+n)%lanes)
			}
		}
		for _, length := range []int{64<<10 - 32, 64 << 10, 64<<10 + 32, 128<<10 + 176} { // around one call's limit
			check(length/size, 1, 0)
		}

		same := draw(5*lanes + 1)
		want := slices.Clone(same)
		op(elements[T](same), elements[T](same))
		twin(op, elements[T](want), elements[T](want))
		require.Equal(t, want, same, "dst is src")

		require.Equal(t, 5*lanes, kernel.Apply(which, elements[T](same), elements[T](want)), "no kernel ran")
	})
}

func reals[T mpi.Real](t *testing.T) {
	agree(t, kernel.Sum, mpi.Sum[T])
	agree(t, kernel.Min, mpi.Min[T])
	agree(t, kernel.Max, mpi.Max[T])
}

func integers[T mpi.Integer](t *testing.T) {
	reals[T](t)
	agree(t, kernel.And, mpi.And[T])
	agree(t, kernel.Or, mpi.Or[T])
	agree(t, kernel.Xor, mpi.Xor[T])
}

func TestKernelsMatchTheirTwins(t *testing.T) {
	if !kernel.Available() {
		t.Skip("no kernels here, so each twin would meet itself")
	}
	type (
		celsius float32
		serial  uint64
	)
	for _, test := range []func(*testing.T){
		integers[int8], integers[int16], integers[int32], integers[int64], integers[int],
		integers[uint8], integers[uint16], integers[uint32], integers[uint64], integers[uint], integers[uintptr],
		reals[float32], reals[float64], reals[celsius], integers[serial],
	} {
		test(t)
	}
	agree(t, kernel.Sum, mpi.Sum[complex64])
	agree(t, kernel.Sum, mpi.Sum[complex128])
}

func TestNoKernel(t *testing.T) {
	require.Zero(t, kernel.Apply(kernel.Min, make([]complex64, 64), make([]complex64, 64)))
	require.Zero(t, kernel.Apply(kernel.Sum, make([][2]int, 64), make([][2]int, 64)))
}

func TestOperandsDoNotEscape(t *testing.T) {
	require.Zero(t, testing.AllocsPerRun(10, func() {
		var dst, src [64]byte
		kernel.ApplyBytes(kernel.Sum, reflect.Uint8, dst[:], src[:])
	}))
}

// sumsAgree compares the whole of dst, so a stray write shows too.
func sumsAgree[T any](t *testing.T, sum mpi.Op[T]) {
	r, width := rand.New(rand.NewPCG(seed, 0)), int(unsafe.Alignof(*new(T)))
	for _, length := range []int{112, 128, 400, 64<<10 + 128} {
		a, b, got := noise(r, length/width, width), noise(r, length/width, width), make([]byte, length)
		done := kernel.SumInto(reflect.TypeFor[T]().Kind(), got, a, b)
		require.Equal(t, min(length, 64<<10)&^127, done)
		want := slices.Clone(a)
		twin(sum, elements[T](want), elements[T](b))
		clear(want[done:])
		require.Equal(t, want, got, "seed %d: %d bytes of %T", seed, length, *new(T))
	}
}

func TestSumIntoMatchesItsTwin(t *testing.T) {
	if !kernel.Available() {
		t.Skip("no kernels here")
	}
	sumsAgree(t, mpi.Sum[int32])
	sumsAgree(t, mpi.Sum[uint64])
	sumsAgree(t, mpi.Sum[float32])
	sumsAgree(t, mpi.Sum[float64])
	sumsAgree(t, mpi.Sum[complex64])
	sumsAgree(t, mpi.Sum[complex128])
}
