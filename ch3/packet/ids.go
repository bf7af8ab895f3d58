package packet

// IDs gives each value that it holds an ID, which it reuses once that is removed.
type IDs[T any] struct {
	values []*T
	free   []ID
}

// Add returns v's ID.
func (t *IDs[T]) Add(v *T) (id ID) {
	if last := len(t.free) - 1; last >= 0 {
		id, t.free = t.free[last], t.free[:last]
		t.values[id] = v
		return id
	}
	t.values = append(t.values, v)
	return ID(len(t.values) - 1)
}

// Get returns the value with an ID that may have come from anywhere, or nil.
func (t *IDs[T]) Get(id uint64) *T {
	if id < uint64(len(t.values)) {
		return t.values[id]
	}
	return nil
}

// Replace gives an ID that is in use to v.
func (t *IDs[T]) Replace(id ID, v *T) { t.values[id] = v }

// Remove frees an ID that is in use.
func (t *IDs[T]) Remove(id ID) { t.values[id], t.free = nil, append(t.free, id) }

// All returns the values by ID, with nil for each free one. The caller must not change it.
func (t *IDs[T]) All() []*T { return t.values }
