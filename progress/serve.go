package progress

// AwaitAndReturn is Await for a Server that expects to wait again within
// microseconds. It wakes no successor, which would only be put back to sleep.
// Should it stay away, the background goroutine polls, so every waiter must
// have a Condition or unfinished work.
func (l *Loop) AwaitAndReturn(w *Waiter) {
	l.enlist(w)
	l.attend(w)
	l.delist(w)
	if l.poller == w {
		if l.poller = nil; l.needed() {
			l.Tend()
		}
	}
}
