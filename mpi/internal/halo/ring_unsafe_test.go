package halo

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/shmseg"
)

func TestCountersLayout(t *testing.T) {
	var c counters
	require.EqualValues(t, 0, unsafe.Offsetof(c.written))
	require.EqualValues(t, 128, unsafe.Offsetof(c.read))
	require.EqualValues(t, 256, unsafe.Sizeof(c))
	require.Equal(t, 256, counterBytes)

	for size, offset := range map[int]int{60: 256 + 60, 61: 0} {
		b, _ := bundleOver([]int{size})
		mem := make([]byte, ringBytes(b))
		e := newEnd(mem, b, shmseg.Bell{})
		require.Equal(t, unsafe.Pointer(&mem[offset]), unsafe.Pointer(e.written()), "the counter of %d bytes", size)
	}
}
