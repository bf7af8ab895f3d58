package layout

import (
	"fmt"

	"github.com/nempi/nempi/internal/errs"
)

// Mismatch explains why the buffer does not accept a message of n bytes with signature s.
func (b *Buffer) Mismatch(s Sig, n int) error {
	item := b.Item()
	sent := fmt.Sprintf("message has %d bytes of %v", n, s)
	switch {
	case n == 0:
		return errs.New(errs.TypeMismatch, "message is empty, so it holds no %s; use Recv", item.Name())
	case item.Size() > 0 && item.Accepts(s, item.Size()):
		return errs.New(errs.TypeMismatch, "%s, which ends inside an element: each %s has %d bytes", sent, item.Name(), item.Size())
	}
	return errs.New(errs.TypeMismatch, "%s, buffer holds %s; use the same basic types in the same order on both sides, or bytes on one",
		sent, item.Name())
}

// Truncation explains that a message of n bytes is too long for the buffer.
func (b *Buffer) Truncation(n int) error {
	item := b.Item()
	if size := item.Size(); size > 0 && n%size == 0 {
		unit := item.Name()
		if unit[len(unit)-1] != 's' {
			unit += "s"
		}
		return errs.New(errs.Truncated, "message has %d %s, buffer holds %d; use RecvAppend", n/size, unit, b.Size()/size)
	}
	return errs.New(errs.Truncated, "message has %d bytes, buffer holds %d; use RecvAppend", n, b.Size())
}
