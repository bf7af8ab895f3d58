package observe

import (
	"hash/crc32"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/diag"
)

// A Seal records the bytes of a slice that the program is giving up, and the call
// by which it does.
type Seal struct {
	checksum uint32
	stack    diag.Stack
}

// NewSeal is called on the program's goroutine.
func NewSeal(mem []byte) Seal { return Seal{crc32.Checksum(mem, castagnoli()), diag.Here()} }

// Verify ends the job if mem has changed since it was sealed. It takes the lock.
func (o *Observer) Verify(s Seal, mem []byte) {
	if crc32.Checksum(mem, castagnoli()) != s.checksum {
		o.engine.Locked(func(ch3.Held) {
			o.misused("wrote to a slice of %d bytes after giving it up in %s", len(mem), s.stack.Site())
		})
	}
}
