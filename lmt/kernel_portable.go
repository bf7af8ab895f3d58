//go:build !linux || portable

package lmt

// Kernel returns the system's way to copy between processes, or nil if it has none.
func Kernel() Copier { return nil }

// alive is asked only about a direct copy, which here can only be within this process.
func alive(int) bool { return true }
