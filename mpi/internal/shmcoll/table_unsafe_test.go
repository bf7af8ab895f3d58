package shmcoll

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

// A change to any of these figures needs a new protocol number.
func TestSharedLayout(t *testing.T) {
	var f *flag
	assert.Equal(t, []uintptr{0, 8, 16, 24, 28, 32, 64, 72, 128}, []uintptr{
		unsafe.Offsetof(f.step), unsafe.Offsetof(f.what), unsafe.Offsetof(f.sig), unsafe.Offsetof(f.at), unsafe.Offsetof(f.size), unsafe.Offsetof(f.inline),
		unsafe.Offsetof(f.loan), unsafe.Offsetof(f.status), unsafe.Sizeof(*f),
	})
	assert.Equal(t, []uintptr{72, 80, 88}, []uintptr{unsafe.Offsetof(f.left), unsafe.Offsetof(f.returned), unsafe.Offsetof(f.recalled)})
	var s *slotData
	var row *flagRow
	assert.Equal(t, []uintptr{128 << 10, 256 << 10, 364 << 10, 415 << 10}, []uintptr{
		unsafe.Offsetof(s.wide), unsafe.Offsetof(s.narrow), unsafe.Sizeof(*s), unsafe.Sizeof(*s) + unsafe.Sizeof(*row),
	})
	assert.Equal(t, []uintptr{32 << 10, 4 << 10}, []uintptr{unsafe.Sizeof(s.wide[0]), unsafe.Sizeof(s.narrow[0])})
	var w *wakeList
	assert.Equal(t, []uintptr{0, 4, 128, 640}, []uintptr{unsafe.Offsetof(w.filled), unsafe.Offsetof(w.notices), unsafe.Offsetof(w.ranks), unsafe.Sizeof(*w)})
	assert.Equal(t, uintptr(labelBytes), unsafe.Sizeof(label{}))
}
