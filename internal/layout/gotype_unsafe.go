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

// A cached is the answer of Elem[T], under the address of *T's descriptor.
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
		entry, _ = everCached.LoadOrStore(pointer, &cached{word: word, t: elemOf(pointer.Elem())})
	}
	c := entry.(*cached)
	slot.Store(c)
	return c.t
}
