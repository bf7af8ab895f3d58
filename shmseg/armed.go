package shmseg

// Armed reports whether the rank is about to sleep, so that whatever cannot
// ring by itself, as a socket cannot, must now be watched.
func (b *Bell) Armed() bool { return b.state.Load()&armed != 0 }
