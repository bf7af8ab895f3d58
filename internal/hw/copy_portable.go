//go:build !amd64 || race || portable

package hw

// Copy is copy for memory that another core has touched or will touch next. dst
// is at least as long as src, and does not overlap it.
func Copy(dst, src []byte) { copy(dst, src) }
