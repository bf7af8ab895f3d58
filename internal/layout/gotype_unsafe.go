package layout

import (
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"
)

// recentBits sizes the table so that two of the few types in a program's inner
// loop seldom share a slot. When they do, each lookup costs a map access.
const recentBits = 10

// A cached is the answer of For[T], under the address of *T's descriptor.
type cached struct {
	word uintptr
	t    *Type
}

var (
	recent     [1 << recentBits]atomic.Pointer[cached] // direct-mapped; any goroutine may replace an entry
	everCached sync.Map                                // from reflect.Type to *cached
)

// lookup returns the Type of what nilPointer would point to.
func lookup(nilPointer any) *Type {
	word := *(*uintptr)(unsafe.Pointer(&nilPointer))
	slot := &recent[uint64(word)*0x9e3779b97f4a7c15>>(64-recentBits)]
	if c := slot.Load(); c != nil && c.word == word {
		return c.t
	}
	return refill(slot, word, reflect.TypeOf(nilPointer))
}

func refill(slot *atomic.Pointer[cached], word uintptr, pointer reflect.Type) *Type {
	entry, ok := everCached.Load(pointer)
	if !ok {
		entry, _ = everCached.LoadOrStore(pointer, &cached{word: word, t: describe(pointer.Elem()).t})
	}
	c := entry.(*cached)
	slot.Store(c)
	return c.t
}

// Bytes returns the memory of s. T must hold no pointers.
func Bytes[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(s[0])))
}

// BytesOf returns the memory of *v. T must hold no pointers.
func BytesOf[T any](v *T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(v)), unsafe.Sizeof(*v))
}

// Elements returns the whole Ts in b, which must be aligned for T. T must hold
// no pointers. If its size is zero, the result is empty.
func Elements[T any](b []byte) []T {
	size := int(unsafe.Sizeof(*(*T)(nil)))
	if size == 0 || len(b) < size {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/size)
}

// Overlap reports whether a and b share a byte.
func Overlap(a, b []byte) bool {
	return len(a) > 0 && len(b) > 0 &&
		uintptr(unsafe.Pointer(&a[0])) <= uintptr(unsafe.Pointer(&b[len(b)-1])) &&
		uintptr(unsafe.Pointer(&b[0])) <= uintptr(unsafe.Pointer(&a[len(a)-1]))
}
