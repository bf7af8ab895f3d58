package layout

// ElementSize returns the size of an element, if the buffer can be read as count > 0
// of them. An element is an item; or, in a Typed buffer, what the item was built
// from, such as one float64 of a subarray.
func (b *Buffer) ElementSize(count int) (size int, ok bool) {
	t := b.Item()
	switch {
	case b.size == 0:
		return 0, false
	case b.Count() == count:
		return t.size, true
	}
	return t.unit, b.size/t.unit == count
}
