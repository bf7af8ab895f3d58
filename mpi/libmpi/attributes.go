//go:build libmpi

package libmpi

// The attributes of communicators and datatypes. No lock is held while a callback runs.

// #include "backend.h"
import "C"

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nempi/nempi/mpi"
)

// A keyval is an attribute's key. Each attribute has a reference to it.
type keyval struct {
	counted
	on                     int // NEMPI_ON_COMM or NEMPI_ON_TYPE
	onCopy, onDelete       address
	copyProxy, deleteProxy address // those of the Fortran library, if it has made the key
	state                  address
	freed                  atomic.Bool // by the program; its attributes keep it in use
}

var keyvals = table[*keyval]{kind: "attribute key", null: C.MPI_KEYVAL_INVALID, class: C.MPI_ERR_KEYVAL}

func keyvalOf(on int, h handle) *keyval {
	k := *keyvals.get(h)
	if k.on != on {
		fail(C.MPI_ERR_KEYVAL, "the key is for another kind of object")
	}
	return k
}

type attribute struct {
	key      *keyval
	value    address
	language C.int
	cell     cell // holds the value if that is Fortran's, since C then gets a pointer to it
}

// attributes are those of one object, in the order in which they were first set.
type attributes struct {
	mu   sync.Mutex
	list []attribute
}

func attributesOf(on int, h handle) *attributes {
	if on == C.NEMPI_ON_COMM {
		return &commOf(h).attributes
	}
	return &datatypeOf(h).attributes
}

func (as *attributes) all() []attribute {
	as.mu.Lock()
	defer as.mu.Unlock()
	return slices.Clone(as.list)
}

// index needs the lock.
func (as *attributes) index(k *keyval) int {
	return slices.IndexFunc(as.list, func(a attribute) bool { return a.key == k })
}

func (as *attributes) find(k *keyval) (attribute, bool) {
	as.mu.Lock()
	defer as.mu.Unlock()
	if i := as.index(k); i >= 0 {
		return as.list[i], true
	}
	return attribute{}, false
}

func (as *attributes) add(k *keyval, value address, language C.int) {
	a := attribute{key: k, value: value, language: language}
	if language != C.NEMPI_C_POINTER {
		a.cell = newCell(int(value))
	}
	as.mu.Lock()
	defer as.mu.Unlock()
	as.list = append(as.list, a)
}

// remove deletes an attribute of the object with that handle, if it has one. A callback that fails keeps it.
func (as *attributes) remove(k *keyval, owner handle) {
	a, found := as.find(k)
	if found && k.onDelete != 0 {
		callbackFailure(C.nempi_call_delete(k.onDelete, k.deleteProxy, owner, k.handle, k.state, a.language, a.value)).raise()
	}
	as.mu.Lock()
	defer as.mu.Unlock()
	if i := as.index(k); i >= 0 {
		as.list[i].cell.free()
		as.list = slices.Delete(as.list, i, i+1)
		keyvals.release(&k.counted, nil)
	}
}

// clear deletes them all, the latest first.
func (as *attributes) clear(owner handle) {
	for left := as.all(); len(left) > 0; left = as.all() {
		for _, a := range slices.Backward(left) {
			as.remove(a.key, owner)
		}
	}
}

// copyFrom adds those attributes of the object with that handle that their keys copy. It returns a callback's failure, or nil.
func (as *attributes) copyFrom(original *attributes, owner handle) *failure {
	for _, a := range original.all() {
		k, value, keep := a.key, a.value, C.int(0)
		if _, remains := original.find(k); !remains || k.onCopy == 0 {
			continue
		}
		if code := C.nempi_call_copy(k.onCopy, k.copyProxy, owner, k.handle, k.state, a.language, &value, &keep); code != C.MPI_SUCCESS {
			return callbackFailure(code)
		}
		if keep != 0 {
			keyvals.hold(&k.counted, k)
			as.add(k, value, a.language)
		}
	}
	return nil
}

// worldAttributes are the predefined ones, which every communicator has. One without a cell is not set.
var worldAttributes = map[handle]cell{
	C.MPI_TAG_UB: newCell(mpi.MaxTag), C.MPI_HOST: newCell(C.MPI_PROC_NULL), C.MPI_IO: newCell(C.MPI_ANY_SOURCE),
	C.MPI_WTIME_IS_GLOBAL: newCell(0), C.MPI_LASTUSEDCODE: newCell(C.MPI_ERR_LASTCODE), C.MPI_UNIVERSE_SIZE: {}, C.MPI_APPNUM: {},
}

//export nempi_Create_keyval
func nempi_Create_keyval(on int, onCopy, onDelete, state address, made ints) (code C.int) {
	defer catch(&code)
	k := &keyval{on: on, onCopy: onCopy, onDelete: onDelete, state: state}
	made.setHandle(keyvals.hold(&k.counted, k))
	return
}

//export nempi_Keyval_set_proxy
func nempi_Keyval_set_proxy(key handle, onCopy, onDelete address) (code C.int) {
	defer catch(&code)
	k := *keyvals.get(key)
	k.copyProxy, k.deleteProxy = onCopy, onDelete
	return
}

//export nempi_Free_keyval
func nempi_Free_keyval(on int, key ints) (code C.int) {
	defer catch(&code)
	k := keyvalOf(on, key.handle())
	if k.freed.Swap(true) {
		fail(C.MPI_ERR_KEYVAL, "the key has been freed")
	}
	keyvals.release(&k.counted, nil)
	key.setHandle(C.MPI_KEYVAL_INVALID)
	return
}

//export nempi_Set_attr
func nempi_Set_attr(on int, h, key handle, value address, language C.int) (code C.int) {
	defer catch(&code)
	as, k := attributesOf(on, h), keyvalOf(on, key)
	as.remove(k, h)
	keyvals.hold(&k.counted, k)
	as.add(k, value, language)
	return
}

//export nempi_Get_attr
func nempi_Get_attr(on int, h, key handle, value, flag ints, language C.int) (code C.int) {
	defer catch(&code)
	as := attributesOf(on, h)
	var a attribute
	var found bool
	// In Fortran a predefined key is one more than in C, where it is odd.
	if c, predefined := worldAttributes[key-1|1]; predefined && on == C.NEMPI_ON_COMM {
		if found = c.at != nil; found {
			a = attribute{value: address(*c.at), cell: c}
		}
	} else {
		a, found = as.find(keyvalOf(on, key))
	}
	flag.putFlag(found)
	if found && language == C.NEMPI_C_POINTER && a.cell.at != nil {
		value.put(int(a.cell.address()))
	} else if found {
		value.put(int(a.value))
	}
	return
}

//export nempi_Delete_attr
func nempi_Delete_attr(on int, h, key handle) (code C.int) {
	defer catch(&code)
	attributesOf(on, h).remove(keyvalOf(on, key), h)
	return
}
