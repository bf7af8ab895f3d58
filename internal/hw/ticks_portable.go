//go:build !amd64 || portable

package hw

// Ticks is Now, where no cheaper counter is known.
func Ticks() int64 { return int64(Now()) }
