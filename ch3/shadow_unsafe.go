package ch3

import (
	"unsafe"

	"github.com/nempi/nempi/internal/layout"
)

// shadow returns a buffer with b's layout, over new, zeroed memory. It relies on
// a Buffer's first field being its span, which TestRuns pins.
func shadow(b *layout.Buffer) layout.Buffer {
	twin := *b
	*(*[]byte)(unsafe.Pointer(&twin)) = make([]byte, len(b.Span()))
	return twin
}
