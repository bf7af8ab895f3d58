package nemesis

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"

	"github.com/nempi/nempi/internal/hw"
)

// A change to any of these figures needs a new protocol number.
func TestSharedLayout(t *testing.T) {
	var in *inbox
	assert.Equal(t, []uintptr{0, 128, 256, 384, 896}, []uintptr{
		unsafe.Offsetof(in.throttle), unsafe.Offsetof(in.ringsTaken), unsafe.Offsetof(in.anyStarved),
		unsafe.Offsetof(in.starved), unsafe.Offsetof(in.queue),
	}, "inbox")
	assert.Equal(t, []uintptr{0, 4, 8, 128, 256, 128}, []uintptr{
		unsafe.Offsetof(in.queue.top), unsafe.Offsetof(in.queue.draining), unsafe.Offsetof(in.queue.anyRecalled),
		unsafe.Offsetof(in.queue.taken), unsafe.Offsetof(in.queue.cells), unsafe.Sizeof(cell{}),
	}, "queue")
	var r *ring
	assert.Equal(t, []uintptr{0, 8, 128, 16512, 64}, []uintptr{
		unsafe.Offsetof(r.credit), unsafe.Offsetof(r.state), unsafe.Offsetof(r.slots), unsafe.Offsetof(r.data), unsafe.Sizeof(slot{}),
	}, "ring")
	for name, offset := range map[string]uintptr{
		"queue data": unsafe.Offsetof(in.queue.data), "rings": unsafe.Offsetof(in.rings),
		"next ring": unsafe.Sizeof(*r), "next inbox": unsafe.Sizeof(*in),
	} {
		assert.Zero(t, offset%hw.Apart, name)
	}
}
