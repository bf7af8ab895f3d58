package mpi

import "unsafe"

// codeOf is reflect's Pointer of a function that is not nil, at a tenth of the cost.
// A func value points at a closure, whose first word is the address of its code.
func codeOf[T any](op Op[T]) uintptr { return **(**uintptr)(unsafe.Pointer(&op)) }
