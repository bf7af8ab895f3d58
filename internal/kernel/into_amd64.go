//go:build amd64 && !portable && !race

package kernel

import "reflect"

// intoStride is how many bytes the loops of this file take at a time.
const intoStride = 4 * vector

// SumInto sets dst[i] = a[i] + b[i] for the first elements of that kind, and returns how many
// bytes it has done: none if it has no kernel. One pass over operands that are in no near cache takes
// two thirds of the time of a copy and an Apply. All are equally long; dst is a, or apart from both.
func SumInto(kind reflect.Kind, dst, a, b []byte) (done int) {
	var sum func(dst, a, b *byte, bytes int)
	switch kind {
	case reflect.Int32, reflect.Uint32:
		sum = sumInto32
	case reflect.Int, reflect.Uint, reflect.Int64, reflect.Uint64:
		sum = sumInto64
	case reflect.Float32, reflect.Complex64:
		sum = sumIntoFloat32
	case reflect.Float64, reflect.Complex128:
		sum = sumIntoFloat64
	default:
	}
	if sum == nil || !Available() {
		return 0
	}
	done = min(len(dst), len(a), len(b), maxCall) &^ (intoStride - 1)
	if done > 0 {
		sum(&dst[0], &a[0], &b[0], done)
	}
	return done
}

func sumInto32(dst, a, b *byte, bytes int)
func sumInto64(dst, a, b *byte, bytes int)
func sumIntoFloat32(dst, a, b *byte, bytes int)
func sumIntoFloat64(dst, a, b *byte, bytes int)
