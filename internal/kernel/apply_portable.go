//go:build !amd64 || portable || race

package kernel

import "reflect"

// Available reports whether this build and processor have kernels.
func Available() bool { return false }

// Apply does no element, and says so.
func Apply[T any](_ Op, _, _ []T) (done int) { return 0 }

// ApplyBytes does no byte, and says so.
func ApplyBytes(Op, reflect.Kind, []byte, []byte) (done int) { return 0 }
