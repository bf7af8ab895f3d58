package lmt

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

// A change to any of these figures needs a new protocol number.
func TestSharedLayout(t *testing.T) {
	var b *copyBuffer
	assert.Equal(t, []uintptr{0, 128, 128, 4096, 4096 + 256<<10}, []uintptr{
		unsafe.Offsetof(b.owner), unsafe.Offsetof(b.labels), unsafe.Sizeof(label{}), unsafe.Offsetof(b.data), unsafe.Sizeof(*b),
	}, "copy buffer")
	var l *label
	assert.Equal(t, []uintptr{0, 8}, []uintptr{unsafe.Offsetof(l.length), unsafe.Offsetof(l.owner)}, "label")
	var d *directState
	assert.Equal(t, []uintptr{0, 8, 16, 32, 128, 128, 2176}, []uintptr{
		unsafe.Offsetof(d.pid), unsafe.Offsetof(d.address), unsafe.Offsetof(d.nonce), unsafe.Offsetof(d.withdrawn),
		unsafe.Offsetof(d.claims), unsafe.Sizeof(d.claims[0]), unsafe.Offsetof(d.revoked),
	}, "direct state")
}
