//go:build libmpi

package libmpi

// Datatypes: the predefined ones, and the life and the measures of all. To the engine
// each is made of bytes, so no types are checked between C ranks.

// #include "backend.h"
import "C"

import (
	"sync/atomic"

	"github.com/nempi/nempi/internal/layout"
)

// A datatype is an MPI_Datatype. Only its name, its attributes and whether it is committed ever change.
type datatype struct {
	counted
	named
	attributes attributes
	committed  atomic.Bool

	layout *layout.Type
	size   int
	dense  bool // items are their packed bytes, from offset 0 on

	basic    *basic // the one predefined type that it is made of, if there is just one
	parts    []part // what an item is made of, in packed order; none for a basic element
	elements int    // the basic ones in an item
	external int    // an item's length in external32

	contents contents
}

// A part is some items of another type.
type part struct {
	count int
	of    *datatype
}

// A basic is a predefined type, as a reduction sees it.
type basic struct {
	inC        *C.nempi_basic
	element    *layout.Type // packed
	operations operations
}

var (
	datatypes = table[*datatype]{kind: "MPI_Datatype", null: C.MPI_DATATYPE_NULL, class: C.MPI_ERR_TYPE}

	predefinedTypes [C.NEMPI_KNOWN_TYPES]*datatype
)

// slotOf returns a predefined type's place in predefinedTypes. The ABI numbers the pairs
// apart from the others, and sets their sign.
func slotOf(h handle) int { return int(uint8(h)&0x7f | uint8(h>>24)&0x80) }

func init() {
	all := basics()
	for i := range all {
		if b := &all[i]; b.handle != C.MPI_DATATYPE_NULL {
			predefinedTypes[slotOf(b.handle)] = newPredefined(b)
		}
	}
}

func newPredefined(b *C.nempi_basic) (t *datatype) {
	if b.holds == C.NEMPI_PAIR {
		value, index := datatypeOf(b.value), datatypeOf(b.index)
		at := (value.size + index.size - 1) / index.size * index.size
		t = newType(contents{combiner: C.MPI_COMBINER_NAMED}, part{1, value}, part{1, index})
		t.lay(layout.Struct([]int{1, 1}, []int{0, at}, []*layout.Type{value.layout, index.layout}))
	} else {
		t = &datatype{elements: min(int(b.size), 1), external: int(b.numbers * b.external), contents: contents{combiner: C.MPI_COMBINER_NAMED}}
		t.lay(layout.Opaque(int(b.size), int(b.align)), nil)
	}
	t.counted, t.basic = counted{handle: b.handle, predefined: true}, newBasic(b, t.size)
	t.setName(C.GoString(b.name))
	t.committed.Store(true)
	if b.handle > 0 {
		C.nempi_backend_known.types[b.handle%C.NEMPI_KNOWN_TYPES] = C.struct_nempi_known_type{handle: b.handle, size: C.int(t.size)}
	}
	return t
}

// newType returns a type that has yet to be laid out.
func newType(c contents, parts ...part) *datatype {
	t, mixed := &datatype{contents: c}, false
	for _, p := range parts {
		if p.count == 0 || p.of.size == 0 {
			continue
		}
		mixed = mixed || len(t.parts) > 0 && p.of.basic != t.basic
		t.parts, t.basic = append(t.parts, p), p.of.basic
		t.elements += p.count * p.of.elements
		t.external += p.count * p.of.external
	}
	if mixed {
		t.basic = nil
	}
	return t
}

// lay gives t the result of a constructor of package layout.
func (t *datatype) lay(l *layout.Type, err error) *datatype {
	check(err)
	t.layout, t.size, t.dense = l, l.Size(), l.Dense()
	return t
}

func (t *datatype) extent() int {
	_, extent := t.layout.Bounds()
	return extent
}

// predefinedType returns nil for any other handle.
func predefinedType(h handle) *datatype {
	if t := predefinedTypes[slotOf(h)]; t != nil && t.handle == h {
		return t
	}
	return nil
}

func datatypeOf(h handle) *datatype {
	if t := predefinedType(h); t != nil {
		return t
	}
	return *datatypes.get(h)
}

func committedType(h handle) *datatype {
	t := datatypeOf(h)
	if !t.committed.Load() {
		fail(C.MPI_ERR_TYPE, "the datatype has not been committed; call MPI_Type_commit")
	}
	return t
}

func (t *datatype) hold() handle { return datatypes.hold(&t.counted, t) }

func (t *datatype) release() { datatypes.release(&t.counted, func() { t.attributes.clear(t.handle) }) }

//export nempi_Type_commit
func nempi_Type_commit(h ints) (code C.int) {
	defer catch(&code)
	datatypeOf(h.handle()).committed.Store(true)
	return
}

//export nempi_Type_free
func nempi_Type_free(h ints) (code C.int) {
	defer catch(&code)
	t := datatypeOf(h.handle())
	if t.predefined {
		fail(C.MPI_ERR_TYPE, "a predefined datatype cannot be freed")
	}
	t.release()
	h.setHandle(C.MPI_DATATYPE_NULL)
	return
}

//export nempi_Type_size
func nempi_Type_size(h handle, size ints) (code C.int) {
	defer catch(&code)
	size.put(datatypeOf(h).size)
	return
}

//export nempi_Type_get_extent
func nempi_Type_get_extent(h handle, lb, extent, ub ints) (code C.int) {
	defer catch(&code)
	lo, length := datatypeOf(h).layout.Bounds()
	lb.put(lo)
	extent.put(length)
	ub.put(lo + length)
	return
}

//export nempi_Type_get_true_extent
func nempi_Type_get_true_extent(h handle, lb, extent ints) (code C.int) {
	defer catch(&code)
	lo, length := datatypeOf(h).layout.TrueBounds()
	lb.put(lo)
	extent.put(length)
	return
}

//export nempi_Type_get_name
func nempi_Type_get_name(h handle, dst *C.char, length ints) (code C.int) {
	defer catch(&code)
	if h == C.MPI_DATATYPE_NULL {
		length.put(putText(dst, C.MPI_MAX_OBJECT_NAME, "MPI_DATATYPE_NULL"))
	} else {
		datatypeOf(h).putName(dst, length)
	}
	return
}

//export nempi_Type_set_name
func nempi_Type_set_name(h handle, name *C.char) (code C.int) {
	defer catch(&code)
	datatypeOf(h).setName(text(name))
	return
}

// A measure is a length of an item: in bytes, or in basic elements.
type measure func(*datatype) int

func inBytes(t *datatype) int    { return t.size }
func inElements(t *datatype) int { return t.elements }

// convert gives the length of the start of some items in another measure. It fails if that ends inside a basic element.
func (t *datatype) convert(n int, from, to measure) (converted int, whole bool) {
	if t.size == 0 {
		return 0, n == 0
	}
	converted, n = n/from(t)*to(t), n%from(t)
	for _, p := range t.parts {
		taken := min(n, p.count*from(p.of))
		more, whole := p.of.convert(taken, from, to)
		if !whole {
			return 0, false
		}
		converted, n = converted+more, n-taken
		if n == 0 {
			break
		}
	}
	return converted, n == 0
}

//export nempi_Get_elements
func nempi_Get_elements(status *C.MPI_Status, h handle, result ints) (code C.int) {
	defer catch(&code)
	n, whole := datatypeOf(h).convert(bytesOf(status), inBytes, inElements)
	if !whole {
		n = C.MPI_UNDEFINED
	}
	result.put(n)
	return
}

//export nempi_Status_set_elements
func nempi_Status_set_elements(status *C.MPI_Status, h handle, elements int) (code C.int) {
	defer catch(&code)
	n, _ := datatypeOf(h).convert(count(elements), inElements, inBytes)
	putBytes(needStatus(status), n)
	return
}
