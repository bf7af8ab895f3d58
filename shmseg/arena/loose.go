package arena

// Lent says that this rank will read a block that it has disowned, before it adopts
// that again. Only the race detector needs to be told.
func (h *Heap) Lent(ref Ref) { h.known(ref).header(ref).seal.Load() } // pairs with the store in letGo
