//go:build !amd64 || portable

package hw

// Core returns the number of the core that runs the caller, if the processor
// can say. Here it cannot.
func Core() (int, bool) { return 0, false }
