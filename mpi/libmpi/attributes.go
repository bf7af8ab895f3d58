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
	deleting bool // a thread is in its delete callback; only this field changes, under the list's lock
}

// attributes are those of one object, in the order in which they were set. A key has at
// most one that is not being deleted, which is its latest.
type attributes struct {
	mu   sync.Mutex
	list []*attribute
}

func attributesOf(on int, h handle) *attributes {
	if on == C.NEMPI_ON_COMM {
		return &commOf(h).attributes
	}
	return &datatypeOf(h).attributes
}

func (as *attributes) all() []*attribute {
	as.mu.Lock()
	defer as.mu.Unlock()
	return slices.Clone(as.list)
}

// find returns a key's latest attribute, or nil.
func (as *attributes) find(k *keyval) *attribute {
	as.mu.Lock()
	defer as.mu.Unlock()
	for _, a := range slices.Backward(as.list) {
		if a.key == k {
			return a
		}
	}
	return nil
}

// set deletes the key's attribute on the object with that handle, and adds another. A
// thread that looks meanwhile finds one of the two.
func (as *attributes) set(k *keyval, value address, language C.int, owner handle) {
	keyvals.hold(&k.counted, k) // the old attribute may have the last reference
	defer keyvals.release(&k.counted, nil)
	as.mu.Lock()
	defer as.mu.Unlock()
	as.deleteAll(k, owner)
	a := &attribute{key: k, value: value, language: language}
	if language != C.NEMPI_C_POINTER {
		a.cell = newCell(int(value))
	}
	keyvals.hold(&k.counted, k)
	as.list = append(as.list, a)
}

// remove deletes the key's attribute on the object with that handle, if it has one.
func (as *attributes) remove(k *keyval, owner handle) {
	as.mu.Lock()
	defer as.mu.Unlock()
	as.deleteAll(k, owner)
}

// clear deletes them all, the latest first.
func (as *attributes) clear(owner handle) { as.remove(nil, owner) }

// deleteAll deletes a key's attributes, or every key's for nil, until none is left but those that
// other calls are deleting. A callback that fails keeps its attribute. It needs the lock.
func (as *attributes) deleteAll(k *keyval, owner handle) {
	for i := len(as.list) - 1; i >= 0; i-- {
		if a := as.list[i]; !a.deleting && (k == nil || a.key == k) {
			as.callDelete(a, owner).raise()
			as.list = slices.DeleteFunc(as.list, func(other *attribute) bool { return other == a })
			a.cell.free()
			keyvals.release(&a.key.counted, nil)
			i = len(as.list) // the list may have changed during the callback
		}
	}
}

// callDelete releases the lock while the callback runs. It returns that one's failure, or nil.
func (as *attributes) callDelete(a *attribute, owner handle) *failure {
	k := a.key
	if k.onDelete == 0 {
		return nil
	}
	a.deleting = true
	as.mu.Unlock()
	code := C.nempi_call_delete(k.onDelete, k.deleteProxy, owner, k.handle, k.state, a.language, a.value)
	as.mu.Lock()
	a.deleting = false
	return callbackFailure(code)
}

// copyFrom adds those attributes of the object with that handle that their keys copy. It returns a callback's failure, or nil.
func (as *attributes) copyFrom(original *attributes, owner handle) *failure {
	for _, listed := range original.all() {
		k := listed.key
		a := original.find(k) // an earlier callback may have replaced or deleted it
		if a == nil || k.onCopy == 0 || as.find(k) != nil {
			continue
		}
		value, keep := a.value, C.int(0)
		if code := C.nempi_call_copy(k.onCopy, k.copyProxy, owner, k.handle, k.state, a.language, &value, &keep); code != C.MPI_SUCCESS {
			return callbackFailure(code)
		}
		if keep != 0 {
			as.set(k, value, a.language, 0) // it has none to delete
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
	attributesOf(on, h).set(keyvalOf(on, key), value, language, h)
	return
}

//export nempi_Get_attr
func nempi_Get_attr(on int, h, key handle, value, flag ints, language C.int) (code C.int) {
	defer catch(&code)
	as := attributesOf(on, h)
	var a *attribute
	// In Fortran a predefined key is one more than in C, where it is odd.
	if c, predefined := worldAttributes[key-1|1]; !predefined || on != C.NEMPI_ON_COMM {
		a = as.find(keyvalOf(on, key))
	} else if c.at != nil {
		a = &attribute{value: address(*c.at), cell: c}
	}
	found := a != nil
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
