package halo

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
)

func TestCountersLayout(t *testing.T) {
	var c counters
	require.EqualValues(t, 0, unsafe.Offsetof(c.written))
	require.EqualValues(t, 128, unsafe.Offsetof(c.read))
	require.EqualValues(t, 256, unsafe.Sizeof(c))
	require.Equal(t, 256, counterBytes)
}
