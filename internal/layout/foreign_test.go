package layout

import (
	"math"
	"testing"

	"github.com/stretchr/testify/require"
)

// foreign stands for C's memory, which never moves.
var foreign = [8]byte{0, 1, 2, 3, 4, 5, 6, 7}

func TestItemsAtAnAddress(t *testing.T) {
	at := AddressOf(foreign[:])
	packed := func(address uintptr, of *Type) []byte {
		b, err := TypedAt(address, 1, of)
		require.NoError(t, err)
		mem := make([]byte, b.Size())
		b.Pack(mem, 0)
		return mem
	}
	backwards, err := Vector(3, 1, -2, InBytes, Opaque(1, 1))
	require.NoError(t, err)
	require.Equal(t, []byte{5, 3, 1}, packed(at+5, backwards))

	absolute, err := Indexed([]int{2, 1}, []int{int(at) + 6, int(at)}, InBytes, Opaque(1, 1))
	require.NoError(t, err)
	require.Equal(t, []byte{6, 7, 0}, packed(0, absolute))
}

func TestOnlyAnEmptyBufferMayBeAtANullAddress(t *testing.T) {
	for _, address := range []uintptr{0, 1, firstMapped - 1, math.MaxInt, math.MaxUint} {
		_, err := At(address, 0)
		require.NoError(t, err)
		_, err = At(address, 8)
		require.ErrorIs(t, err, ErrNullAddress)
	}
}
