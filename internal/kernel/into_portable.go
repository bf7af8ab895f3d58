//go:build !amd64 || portable || race

package kernel

import "reflect"

// SumInto does nothing, as there are no kernels.
func SumInto(_ reflect.Kind, _, _, _ []byte) (done int) { return 0 }
