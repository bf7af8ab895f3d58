//go:build !linux

package core

// affinity returns the cores that this process may run on.
func affinity() []int { return firstCores() }
