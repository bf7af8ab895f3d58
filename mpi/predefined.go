package mpi

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// This file recognises the package's own Ops, such as Sum. They never block, so any
// goroutine that polls may run them, and -check can tell when ranks pass different
// ones. Go cannot compare functions, so they are found by the name of their code.
// Where a generic function of the program's instantiates one, it gets a closure of
// that function, which is treated as an Op of the program's.

var predefinedOps = []string{"Sum", "Prod", "Min", "Max", "And", "Or", "Xor", "All", "Any", "MinLoc", "MaxLoc"}

type opName struct {
	code uintptr
	name string // empty for the program's own
}

var (
	recentOps [256]atomic.Pointer[opName] // direct-mapped; any goroutine may replace an entry
	everyOp   sync.Map                    // from code to *opName
)

// predefined returns the name of an Op of this package, and otherwise "".
func predefined[T any](op Op[T]) string {
	code := codeOf(op)
	slot := &recentOps[code/32%uintptr(len(recentOps))]
	known := slot.Load()
	if known == nil || known.code != code {
		known = nameOp(code)
		slot.Store(known)
	}
	return known.name
}

func nameOp(code uintptr) *opName {
	if known, found := everyOp.Load(code); found {
		return known.(*opName)
	}
	frame, _ := runtime.CallersFrames([]uintptr{code + 1}).Next()
	name, ours := strings.CutPrefix(strings.TrimSuffix(frame.Function, "[...]"), reflect.TypeFor[Comm]().PkgPath()+".")
	// Without a Func, it has been inlined at the start of some other function.
	if !ours || frame.Func == nil || !slices.Contains(predefinedOps, name) {
		name = ""
	}
	known := &opName{code, name}
	everyOp.Store(code, known)
	return known
}
