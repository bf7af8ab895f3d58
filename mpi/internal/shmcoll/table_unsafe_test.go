package shmcoll

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

// A change to any of these figures needs a new protocol number.
func TestSharedLayout(t *testing.T) {
	var f *flag
	assert.Equal(t, []uintptr{0, 8, 16, 24, 64, 128}, []uintptr{
		unsafe.Offsetof(f.step), unsafe.Offsetof(f.what), unsafe.Offsetof(f.sig), unsafe.Offsetof(f.inline),
		unsafe.Offsetof(f.inline) + unsafe.Sizeof(f.inline), unsafe.Sizeof(*f),
	})
	var s *shelf
	var row *flagRow
	assert.Equal(t, []uintptr{0, 256 << 10, 376 << 10, 384 << 10}, []uintptr{
		unsafe.Offsetof(s.wide), unsafe.Offsetof(s.narrow), unsafe.Sizeof(*s), unsafe.Sizeof(*s) + unsafe.Sizeof(*row),
	})
	assert.Equal(t, []uintptr{128 << 10, 4 << 10, 256}, []uintptr{unsafe.Sizeof(s.wide[0]), unsafe.Sizeof(s.narrow[0]), unsafe.Sizeof(row[0])})
}
