package arena

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
)

func TestSharedLayouts(t *testing.T) {
	var r record
	require.Equal(t, []uintptr{0, 128, 132, 136, 256, 2048}, []uintptr{
		unsafe.Offsetof(r.released), unsafe.Offsetof(r.count), unsafe.Offsetof(r.closed), unsafe.Offsetof(r.taken), unsafe.Offsetof(r.extents), unsafe.Sizeof(r),
	})
	var h header
	require.Equal(t, []uintptr{0, 8, 16}, []uintptr{unsafe.Offsetof(h.seal), unsafe.Offsetof(h.size), unsafe.Offsetof(h.next)})
}
