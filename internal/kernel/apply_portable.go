//go:build !amd64 || portable || race

package kernel

// Available reports whether this build and processor have kernels.
func Available() bool { return false }

// Apply does no element, and says so.
func Apply[T any](_ Op, _, _ []T) (done int) { return 0 }
