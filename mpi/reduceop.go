package mpi

// An Op combines two slices of equal length, setting dst[i] = dst[i] ∘ src[i],
// where dst comes from the lower ranks (MPI_Op). It must be associative, and
// need not commute.
type Op[T any] func(dst, src []T)

// Integer is any integer type.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// Real is any integer or floating-point type.
type Real interface {
	Integer | ~float32 | ~float64
}

// Number is any real or complex type.
type Number interface {
	Real | ~complex64 | ~complex128
}

// Sum is the [Op] that adds (MPI_SUM).
func Sum[T Number](dst, src []T) {
	for i, v := range src[:len(dst)] {
		dst[i] += v
	}
}

// Min is the [Op] that keeps the least (MPI_MIN). NaN spreads, as with Go's min.
func Min[T Real](dst, src []T) {
	for i, v := range src[:len(dst)] {
		dst[i] = min(dst[i], v)
	}
}

// Max is the [Op] that keeps the greatest (MPI_MAX). NaN spreads, as with Go's max.
func Max[T Real](dst, src []T) {
	for i, v := range src[:len(dst)] {
		dst[i] = max(dst[i], v)
	}
}
