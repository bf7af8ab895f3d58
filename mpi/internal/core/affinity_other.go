//go:build !linux

package core

// affinity returns the cores that a process may run on.
func affinity(int) []int { return firstCores() }
