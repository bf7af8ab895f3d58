//go:build libmpi

package libmpi

// The operations of reductions: the predefined ones, and the program's.

// #include "backend.h"
import "C"

import (
	"math"

	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/scratch"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/spec"
)

// predefinedOps has their names by their handles' low bits. Those of package mpi have its names, for -check to compare.
var predefinedOps = [opSlots]struct {
	handle       handle
	inC, checked string
}{
	C.MPI_MAX % opSlots: {C.MPI_MAX, "MPI_MAX", "Max"}, C.MPI_MIN % opSlots: {C.MPI_MIN, "MPI_MIN", "Min"},
	C.MPI_SUM % opSlots: {C.MPI_SUM, "MPI_SUM", "Sum"}, C.MPI_PROD % opSlots: {C.MPI_PROD, "MPI_PROD", "Prod"},
	C.MPI_LAND % opSlots: {C.MPI_LAND, "MPI_LAND", "All"}, C.MPI_BAND % opSlots: {C.MPI_BAND, "MPI_BAND", "And"},
	C.MPI_LOR % opSlots: {C.MPI_LOR, "MPI_LOR", "Any"}, C.MPI_BOR % opSlots: {C.MPI_BOR, "MPI_BOR", "Or"},
	C.MPI_LXOR % opSlots: {C.MPI_LXOR, "MPI_LXOR", "MPI_LXOR"}, C.MPI_BXOR % opSlots: {C.MPI_BXOR, "MPI_BXOR", "Xor"},
	C.MPI_MINLOC % opSlots: {C.MPI_MINLOC, "MPI_MINLOC", "MinLoc"}, C.MPI_MAXLOC % opSlots: {C.MPI_MAXLOC, "MPI_MAXLOC", "MaxLoc"},
	C.MPI_REPLACE % opSlots: {C.MPI_REPLACE, "MPI_REPLACE", ""}, C.MPI_NO_OP % opSlots: {C.MPI_NO_OP, "MPI_NO_OP", ""},
}

const opSlots = 16

func isPredefinedOp(h handle) bool { return h > 0 && predefinedOps[h%opSlots].handle == h }

// operations are the predefined ones on some type, placed as in predefinedOps. Those that it lacks are nil.
type operations [opSlots]spec.Op

// operationsOn takes what it can from package mpi, so that C and Go ranks get the same bits.
func operationsOn(b *C.nempi_basic) (ops operations) {
	switch [2]C.int{b.holds, b.size} {
	case [2]C.int{C.NEMPI_BITS, 1}:
		bitwise[uint8](&ops)
	case [2]C.int{C.NEMPI_SIGNED, 1}:
		integral[int8](&ops)
	case [2]C.int{C.NEMPI_SIGNED, 2}:
		integral[int16](&ops)
	case [2]C.int{C.NEMPI_SIGNED, 4}:
		integral[int32](&ops)
	case [2]C.int{C.NEMPI_SIGNED, 8}:
		integral[int64](&ops)
	case [2]C.int{C.NEMPI_UNSIGNED, 1}:
		integral[uint8](&ops)
	case [2]C.int{C.NEMPI_UNSIGNED, 2}:
		integral[uint16](&ops)
	case [2]C.int{C.NEMPI_UNSIGNED, 4}:
		integral[uint32](&ops)
	case [2]C.int{C.NEMPI_UNSIGNED, 8}:
		integral[uint64](&ops)
	case [2]C.int{C.NEMPI_REAL, 4}:
		ordered[float32](&ops)
	case [2]C.int{C.NEMPI_REAL, 8}:
		ordered[float64](&ops)
	case [2]C.int{C.NEMPI_COMPLEX, 8}:
		arithmetic[complex64](&ops)
	case [2]C.int{C.NEMPI_COMPLEX, 16}:
		arithmetic[complex128](&ops)
	}
	return ops
}

func arithmetic[T mpi.Number](ops *operations) {
	ops[C.MPI_SUM%opSlots], ops[C.MPI_PROD%opSlots] = spec.OpOn[T](mpi.Sum[T]), spec.OpOn[T](mpi.Prod[T])
}

func ordered[T mpi.Real](ops *operations) {
	arithmetic[T](ops)
	ops[C.MPI_MIN%opSlots], ops[C.MPI_MAX%opSlots] = spec.OpOn[T](mpi.Min[T]), spec.OpOn[T](mpi.Max[T])
}

func bitwise[T mpi.Integer](ops *operations) {
	ops[C.MPI_BAND%opSlots], ops[C.MPI_BOR%opSlots], ops[C.MPI_BXOR%opSlots] = spec.OpOn[T](mpi.And[T]), spec.OpOn[T](mpi.Or[T]), spec.OpOn[T](mpi.Xor[T])
}

func integral[T mpi.Integer](ops *operations) {
	ordered[T](ops)
	bitwise[T](ops)
}

// newBasic returns b, whose elements have size bytes when packed, with all its operations.
func newBasic(b *C.nempi_basic, size int) *basic {
	made := &basic{b, layout.Opaque(size, 1), operationsOn(b)}
	for slot, op := range predefinedOps {
		if made.operations[slot] == nil && C.nempi_combine(b, op.handle, 0, 0, 0) != 0 {
			made.operations[slot] = &kernel{b, op.handle, size}
		}
	}
	return made
}

// A kernel is a predefined operation that is written in C.
type kernel struct {
	of   *C.nempi_basic
	op   handle
	size int
}

func (k *kernel) Apply(dst, src []byte) {
	C.nempi_combine(k.of, k.op, addressOf(dst), addressOf(src), C.size_t(len(dst)/k.size))
}

// A combination is an operation on a datatype, as the engine takes it.
type combination struct {
	op      spec.Op
	element *layout.Type
	name    string // empty for the program's own
}

func combinationOf(h handle, t *datatype) combination {
	if !isPredefinedOp(h) {
		return combination{op: &userCombination{*userOps.get(h), t}, element: layout.Opaque(max(t.size, 1), 1)}
	}
	names, of := &predefinedOps[h%opSlots], t.basic
	if t.size == 0 {
		return combination{spec.OpOn[byte](mpi.Or[byte]), layout.Byte, names.checked} // there is nothing to combine
	}
	if of == nil || of.operations[h%opSlots] == nil {
		fail(C.MPI_ERR_OP, "%s is not defined for this datatype", names.inC)
	}
	return combination{of.operations[h%opSlots], of.element, names.checked}
}

// A userOp is an MPI_Op from MPI_Op_create.
type userOp struct {
	function        address
	large, commutes bool
}

var userOps = table[userOp]{kind: "MPI_Op", null: C.MPI_OP_NULL, class: C.MPI_ERR_OP}

type userCombination struct {
	userOp
	of *datatype
}

// call has the program's function set inout to in ∘ inout, for n items.
func (u *userCombination) call(in, inout address, n int) {
	alone := process.threadLevel < C.MPI_THREAD_MULTIPLE
	for n > 0 {
		now := min(n, math.MaxInt32)
		C.nempi_call_op(u.function, C.int(bit(u.large)), C.int(bit(alone)), in, inout, C.MPI_Count(now), u.of.handle)
		step := address(now * u.of.extent())
		in, inout, n = in+step, inout+step, n-now
	}
}

// strictestAlignment is that of any C type, which a function of the program's may rely on.
const strictestAlignment = 16

// Apply implements spec.Op. Its operands are passed through an interface, so neither is on a
// stack, which could move. It leaves its result in its first operand, and C in its second.
func (u *userCombination) Apply(dst, src []byte) {
	if len(dst) == 0 {
		return
	}
	n := len(dst) / u.of.size
	alignment := address(min(u.of.size&-u.of.size, strictestAlignment))
	if u.commutes && u.of.dense && (addressOf(dst)|addressOf(src))%alignment == 0 {
		u.call(addressOf(src), addressOf(dst), n)
		return
	}
	in, inout := u.unpacked(dst, n), u.unpacked(src, n)
	u.call(in.origin, inout.origin, n)
	inout.items.Pack(dst, 0)
	in.block.Put()
	inout.block.Put()
}

// An operand is some items as the program would have them in memory.
type operand struct {
	block  *scratch.Block
	origin address
	items  layout.Buffer
}

func (u *userCombination) unpacked(packed []byte, n int) (o operand) {
	// The function may touch all of each item's extent, as it does when it assigns a struct.
	lb, extent := u.of.layout.Bounds()
	first, length := u.of.layout.TrueBounds()
	if max(lb, lb+extent) < first || min(lb, lb+extent) > first+length {
		lb = first // those bounds hold none of the data, and may be a whole address space away
	}
	last := (n - 1) * extent
	lo := (min(first, lb, lb+extent) + min(last, 0)) &^ (strictestAlignment - 1)
	hi := max(first+length, lb, lb+extent) + max(last, 0)
	o.block = scratch.Get(hi - lo)
	o.origin = addressOf(o.block.Bytes) - address(lo)
	o.items, _ = layout.TypedAt(uintptr(o.origin), n, u.of.layout) // the program's own buffer has passed this check
	o.items.Unpack(packed, 0)
	return o
}

//export nempi_Op_create
func nempi_Op_create(function address, large, commutes int, made ints) (code C.int) {
	defer catch(&code)
	if function == 0 {
		fail(C.MPI_ERR_ARG, "the function is null")
	}
	made.setHandle(userOps.add(userOp{function, large != 0, commutes != 0}))
	return
}

//export nempi_Op_free
func nempi_Op_free(h ints) (code C.int) {
	defer catch(&code)
	if isPredefinedOp(h.handle()) {
		fail(C.MPI_ERR_OP, "a predefined operation cannot be freed")
	}
	userOps.take(h)
	return
}

//export nempi_Op_commutative
func nempi_Op_commutative(h handle, commutes ints) (code C.int) {
	defer catch(&code)
	commutes.putFlag(isPredefinedOp(h) && h != C.MPI_REPLACE && h != C.MPI_NO_OP || !isPredefinedOp(h) && userOps.get(h).commutes)
	return
}
