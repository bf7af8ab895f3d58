//go:build libmpi

package libmpi

// Finding a predefined datatype by its properties.

// #include "backend.h"
import "C"

import (
	"strconv"
	"sync"
)

// fortranTypes are those of each class, from the shortest up, with their decimal precision and range.
var fortranTypes = map[int][]struct {
	handle        handle
	digits, reach int
}{
	C.MPI_TYPECLASS_INTEGER: {{C.MPI_INTEGER1, 0, 2}, {C.MPI_INTEGER2, 0, 4}, {C.MPI_INTEGER4, 0, 9}, {C.MPI_INTEGER8, 0, 18}, {C.MPI_INTEGER16, 0, 38}},
	C.MPI_TYPECLASS_REAL:    {{C.MPI_REAL4, 6, 37}, {C.MPI_REAL8, 15, 307}, {C.MPI_LONG_DOUBLE, 18, 4931}, {C.MPI_REAL16, 33, 4931}},
	C.MPI_TYPECLASS_COMPLEX: {{C.MPI_COMPLEX8, 6, 37}, {C.MPI_COMPLEX16, 15, 307}, {C.MPI_C_LONG_DOUBLE_COMPLEX, 18, 4931}, {C.MPI_COMPLEX32, 33, 4931}},
}

//export nempi_Type_match_size
func nempi_Type_match_size(class, size int, result ints) (code C.int) {
	defer catch(&code)
	prefix := map[int]string{C.MPI_TYPECLASS_INTEGER: "MPI_INTEGER", C.MPI_TYPECLASS_REAL: "MPI_REAL", C.MPI_TYPECLASS_COMPLEX: "MPI_COMPLEX"}[class]
	for _, b := range basics() {
		if C.GoString(b.name) == prefix+strconv.Itoa(size) && b.handle != C.MPI_DATATYPE_NULL {
			result.setHandle(b.handle)
			return
		}
	}
	fail(C.MPI_ERR_ARG, "no datatype of class %d has %d bytes", class, size)
	return
}

// madeForFortran holds the types of MPI_Type_create_f90_real and its like, which are made once and never freed.
var madeForFortran struct {
	sync.Mutex
	types map[[3]int]*datatype
}

//export nempi_Type_create_f90
func nempi_Type_create_f90(combiner, digits, reach int, made ints) (code C.int) {
	defer catch(&code)
	class, c := C.MPI_TYPECLASS_REAL, contents{combiner: combiner, integers: []int{digits, reach}}
	switch combiner {
	case C.MPI_COMBINER_F90_INTEGER:
		class, c.integers = C.MPI_TYPECLASS_INTEGER, []int{reach}
	case C.MPI_COMBINER_F90_COMPLEX:
		class = C.MPI_TYPECLASS_COMPLEX
	}
	madeForFortran.Lock()
	defer madeForFortran.Unlock()
	if madeForFortran.types == nil {
		madeForFortran.types = map[[3]int]*datatype{}
	}
	key := [3]int{combiner, digits, reach}
	for _, f := range fortranTypes[class] {
		if madeForFortran.types[key] == nil && digits <= f.digits && reach <= f.reach && f.handle != C.MPI_DATATYPE_NULL {
			of := datatypeOf(f.handle)
			t := newType(c, part{1, of}).lay(of.layout, nil)
			t.hold()
			t.predefined = true
			t.committed.Store(true)
			madeForFortran.types[key] = t
		}
	}
	if madeForFortran.types[key] == nil {
		fail(C.MPI_ERR_ARG, "no datatype has the precision %d and the range %d", digits, reach)
	}
	made.setHandle(madeForFortran.types[key].handle)
	return
}

//export nempi_Type_get_value_index
func nempi_Type_get_value_index(value, index handle, pair ints) (code C.int) {
	defer catch(&code)
	value, index = datatypeOf(value).handle, datatypeOf(index).handle
	pair.setHandle(C.MPI_DATATYPE_NULL)
	for _, b := range basics() {
		if b.holds == C.NEMPI_PAIR && b.value == value && b.index == index {
			pair.setHandle(b.handle)
		}
	}
	return
}
