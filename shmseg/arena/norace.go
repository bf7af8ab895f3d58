//go:build !race

package arena

func (*Heap) watched() bool { return false }

// letGo publishes the new state of a block that this rank held.
func (*Heap) letGo(a *arena, ref Ref, _ int, s state) { a.header(ref).set(ref, s) }
