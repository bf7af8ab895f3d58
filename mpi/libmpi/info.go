//go:build libmpi

package libmpi

// Info objects.

// #include "backend.h"
import "C"

import (
	"os"
	"slices"
	"strings"
	"sync"
)

// An info is an MPI_Info. Its keys keep the order in which they were first set.
type info struct {
	mu      sync.Mutex
	entries []infoEntry
}

type infoEntry struct{ key, value string }

var (
	infos = table[*info]{kind: "MPI_Info", null: C.MPI_INFO_NULL, class: C.MPI_ERR_INFO}

	environmentInfo = &info{entries: []infoEntry{{"command", strings.Join(os.Args[:min(len(os.Args), 1)], "")}}}
)

func infoOf(h handle) *info {
	if h == C.MPI_INFO_ENV {
		return environmentInfo
	}
	return *infos.get(h)
}

// hintsOf is infoOf for an argument that may be null.
func hintsOf(h handle) *info {
	if h == C.MPI_INFO_NULL {
		return new(info)
	}
	return infoOf(h)
}

// index needs the lock.
func (in *info) index(key string) int {
	return slices.IndexFunc(in.entries, func(e infoEntry) bool { return e.key == key })
}

func (in *info) get(key string) (value string, found bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if i := in.index(key); i >= 0 {
		return in.entries[i].value, true
	}
	return "", false
}

func (in *info) set(key, value string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if i := in.index(key); i >= 0 {
		in.entries[i].value = value
	} else {
		in.entries = append(in.entries, infoEntry{key, value})
	}
}

func keyOf(s *C.char) string {
	key := C.GoString(s)
	if key == "" || len(key) > C.MPI_MAX_INFO_KEY {
		fail(C.MPI_ERR_INFO_KEY, "a key has 1 to %d characters, and this one %d", C.MPI_MAX_INFO_KEY, len(key))
	}
	return key
}

// Without an original it makes an empty one.
//
//export nempi_Info_dup
func nempi_Info_dup(original, made ints) (code C.int) {
	defer catch(&code)
	twin := new(info)
	if original.given() {
		in := infoOf(original.handle())
		in.mu.Lock()
		twin.entries = slices.Clone(in.entries)
		in.mu.Unlock()
	}
	made.setHandle(infos.add(twin))
	return
}

//export nempi_Info_free
func nempi_Info_free(h ints) (code C.int) {
	defer catch(&code)
	infos.take(h)
	return
}

//export nempi_Info_set
func nempi_Info_set(h handle, key, value *C.char) (code C.int) {
	defer catch(&code)
	in, k, v := infoOf(h), keyOf(key), C.GoString(value)
	if value == nil || len(v) > C.MPI_MAX_INFO_VAL {
		fail(C.MPI_ERR_INFO_VALUE, "the value is null, or longer than %d characters", C.MPI_MAX_INFO_VAL)
	}
	in.set(k, v)
	return
}

//export nempi_Info_delete
func nempi_Info_delete(h handle, key *C.char) (code C.int) {
	defer catch(&code)
	in := infoOf(h)
	in.mu.Lock()
	defer in.mu.Unlock()
	i := in.index(keyOf(key))
	if i < 0 {
		fail(C.MPI_ERR_INFO_NOKEY, "there is no key %q", keyOf(key))
	}
	in.entries = slices.Delete(in.entries, i, i+1)
	return
}

// It writes the value if there is room for anything. length gets the value's, plus extra.
//
//export nempi_Info_get
func nempi_Info_get(h handle, key *C.char, room int, dst *C.char, length ints, extra int, flag ints) (code C.int) {
	defer catch(&code)
	value, found := infoOf(h).get(keyOf(key))
	flag.putFlag(found)
	if found && room > 0 {
		putText(dst, room, value)
	}
	if found {
		length.put(len(value) + extra)
	}
	return
}

//export nempi_Info_get_nkeys
func nempi_Info_get_nkeys(h handle, n ints) (code C.int) {
	defer catch(&code)
	in := infoOf(h)
	in.mu.Lock()
	defer in.mu.Unlock()
	n.put(len(in.entries))
	return
}

//export nempi_Info_get_nthkey
func nempi_Info_get_nthkey(h handle, n int, dst *C.char) (code C.int) {
	defer catch(&code)
	in := infoOf(h)
	in.mu.Lock()
	defer in.mu.Unlock()
	if uint(n) >= uint(len(in.entries)) {
		fail(C.MPI_ERR_ARG, "there are %d keys, and so none has the number %d", len(in.entries), n)
	}
	putText(dst, C.MPI_MAX_INFO_KEY+1, in.entries[n].key)
	return
}
