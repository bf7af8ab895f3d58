package datatype

import (
	"slices"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/layout"
)

// Pack copies count items of t from src to the start of dst, and returns the
// packed length, count*t.Size() (MPI_Pack). Offset 0 is the start of src,
// whatever T is. If t touches a byte outside src, or dst is too short, it
// returns [ErrArg] and writes nothing. The two slices may overlap.
func Pack[T any](dst []byte, src []T, count int, t *Type) (int, error) {
	buf, err := view(src, count, t, len(dst))
	if err != nil {
		return 0, failed("Pack", err)
	}
	dst = dst[:buf.Size()]
	if layout.Overlap(dst, buf.Span()) {
		aside := make([]byte, len(dst))
		buf.Pack(aside, 0)
		return copy(dst, aside), nil
	}
	buf.Pack(dst, 0)
	return len(dst), nil
}

// Unpack is the reverse of [Pack] (MPI_Unpack). It returns how many bytes of src
// it read, and writes only those bytes of dst that t covers.
func Unpack[T any](dst []T, src []byte, count int, t *Type) (int, error) {
	buf, err := view(dst, count, t, len(src))
	if err != nil {
		return 0, failed("Unpack", err)
	}
	src = src[:buf.Size()]
	if layout.Overlap(src, buf.Span()) {
		src = slices.Clone(src)
	}
	buf.Unpack(src, 0)
	return len(src), nil
}

// view checks count items of t against s, and against a packed buffer of room
// bytes.
func view[T any](s []T, count int, t *Type, room int) (layout.Buffer, error) {
	if layout.For[T]() == nil {
		return layout.Buffer{}, layout.PointerError[T]()
	}
	buf, err := layout.Typed(layout.Bytes(s), count, t.layout())
	if err == nil && buf.Size() > room {
		err = errs.New(errs.Arg, "with count %d the packed length is %d bytes, but the packed buffer has %d", count, buf.Size(), room)
	}
	return buf, err
}
