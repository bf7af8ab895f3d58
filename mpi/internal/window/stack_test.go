//go:build (amd64 || arm64) && !portable

package window

import (
	"testing"

	"github.com/stretchr/testify/require"
)

//go:noinline
func onHeapAfter(calls int, mem []byte) bool {
	if calls > 0 {
		return onHeapAfter(calls-1, mem)
	}
	_, ok := onHeap(mem)
	return ok
}

func TestOnHeapKnowsTheStackAsItGrows(t *testing.T) {
	var local [64]byte
	for _, calls := range []int{0, 100, 100_000} {
		require.False(t, onHeapAfter(calls, local[:]))
		require.False(t, onHeapAfter(calls, local[63:]))
		require.True(t, onHeapAfter(calls, ones), "the runtime's g no longer starts with the stack's bounds")
	}
}

// A recursion puts a local array close to each bound, on stacks of many sizes.
func TestOnHeapKnowsEveryFrame(t *testing.T) {
	require.Zero(t, framesOnHeap(10_000))
}

func framesOnHeap(calls int) (count int) {
	var local [8]byte
	if _, ok := onHeap(local[:]); ok {
		count++
	}
	if calls > 0 {
		count += framesOnHeap(calls - 1)
	}
	return count
}
