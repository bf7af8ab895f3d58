package window

import (
	"cmp"
	"errors"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/mpi/internal/coll"
)

// Fence completes every rank's operations. It is collective.
func (w *Window) Fence() error {
	s, err := w.enter()
	if err == nil {
		defer s.calls.Done()
		flushErr := s.flushAll()
		var leaving int
		if leaving, err = s.meet(0); err == nil && leaving > 0 {
			err = errs.New(errs.Closed, "%d of the other ranks called Free or Finalize instead", leaving)
		}
		err = cmp.Or(err, flushErr)
	}
	return w.explain("Fence", err)
}

// meet is a barrier that counts the ranks that are leaving, each of which passes 1.
func (s *state) meet(leaving int) (int, error) {
	return coll.Sum(s.comm, "Fence", leaving)
}

// Free closes the window and gives back its memory. It is collective.
func (w *Window) Free() error {
	if w == nil {
		return w.explain("Free", errNoWindow)
	}
	s := w.live.Load()
	if s == nil || !s.refuse() {
		return w.explain("Free", errFreed)
	}
	defer close(s.closed)
	return w.explain("Free", cmp.Or(s.leave(), s.release()))
}

// OnFinalize implements core.Service. It is Free, but keeps the memory, which the
// program or an active message's handler may still be reading.
func (s *state) OnFinalize() {
	if s.refuse() {
		_ = s.leave() // if the job has failed, Finalize says so itself
		close(s.closed)
	}
	<-s.closed
}

// RunsHandlers implements core.Service.
func (*state) RunsHandlers() bool { return false }

// refuse makes new calls fail, and reports whether it was the first to.
func (s *state) refuse() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.handle.live.Swap(nil) != nil
}

// leave returns once no rank uses the window. It first lets go of all that
// another call could be waiting for, here or on another rank.
func (s *state) leave() error {
	s.own.control.closing.Store(true)
	s.wake(s.own)
	s.own.bell.Ring()
	unlockErr := s.unlockAll()
	s.calls.Wait()
	flushErr := s.flushAll()
	var err error
	for leaving := 0; leaving < len(s.parts) && err == nil; {
		leaving, err = s.meet(1)
	}
	if s.served {
		// A send fails only when the server's receive does too.
		_ = s.send(s.handle.rank, request{verb: verbStop}, nil)
	}
	s.serving.Wait()
	return cmp.Or(err, unlockErr, flushErr)
}

// release gives back what the window took.
func (s *state) release() (err error) {
	s.comm.World().Services().Remove(s.handle.id)
	if region := s.handle.region; region != nil {
		err = region.Release()
	}
	if freeErr := s.comm.Free(); !errors.Is(freeErr, errs.Aborted) {
		err = cmp.Or(err, freeErr)
	}
	return err
}
