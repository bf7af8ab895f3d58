//go:build !race && !portable

package hw

import (
	"testing"

	"golang.org/x/sys/cpu"
)

// Copy uses at most one of these on any one processor.
func TestEachTunedCopy(t *testing.T) {
	checkCopy(t, stringCopy)
	if cpu.X86.HasAVX2 {
		checkCopy(t, func(dst, src []byte) { owningCopy(copyEdges(dst, src)) })
	}
}
