package shmseg

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"

	"github.com/nempi/nempi/internal/hw"
)

// A change to any of these figures needs a new protocol number.
func TestSharedLayout(t *testing.T) {
	var b *bellWords
	assert.Equal(t, []uintptr{0, 128, 256}, []uintptr{unsafe.Offsetof(b.state), unsafe.Offsetof(b.asleep), unsafe.Sizeof(*b)})
}

func TestTablesStartOnPagesAndDoNotOverlap(t *testing.T) {
	onBothKinds(t, func(t *testing.T, s *Segment) {
		end := uintptr(unsafe.Pointer(&s.bells.words[1].asleep))
		for range 3 {
			table := Carve[[33 * hw.Apart]byte](s)
			start := uintptr(unsafe.Pointer(&table[0]))
			assert.Zero(t, start%page)
			assert.GreaterOrEqual(t, start, end)
			end = start + uintptr(len(table)*len(table[0]))
		}
		assert.Panics(t, func() { Carve[[share]byte](s) }, "too long")
		assert.Panics(t, func() { Carve[[hw.Line]byte](s) }, "two ranks would share a pair of lines")
	})
}
