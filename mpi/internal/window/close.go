package window

import (
	"cmp"
	"errors"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/mpi/internal/coll"
)

// Fence completes every rank's operations. It is collective.
func (w *Window) Fence() error {
	s, err := w.enter()
	if err == nil {
		defer s.calls.end()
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
	allLeft, err := s.leave()
	if allLeft {
		err = cmp.Or(err, s.release())
	}
	return w.explain("Free", err)
}

// OnFinalize implements core.Service. It is Free, but keeps the memory, which the
// program or an active message's handler may still be reading.
func (s *state) OnFinalize() {
	if s.refuse() {
		_, _ = s.leave() // if the job has failed, Finalize says so itself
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

// leave returns once no rank uses the window. It first ends this rank's waits, and
// lets go of all that another rank could be waiting for. If a rank has failed it cannot
// learn when the others have left, so the part stays served, and its memory alive.
func (s *state) leave() (allLeft bool, err error) {
	s.own.control.closing.Store(true)
	s.wake(s.own)
	s.own.bell.Ring()
	earlier := cmp.Or(s.withdraw(), s.unlockAll())
	if s.calls.close() {
		s.block(s.calls.none)
	}
	earlier = cmp.Or(earlier, s.flushAll())
	for leaving := 0; leaving < len(s.parts); {
		if leaving, err = s.meet(1); err != nil {
			return false, err
		}
	}
	s.engine.Locked(func(in ch3.Held) {
		s.over = true
		if s.server != nil {
			in.Interrupt(s.server.receive, errFreed)
		}
		in.Loop().Kick()
	})
	s.helpers.Wait()
	return true, earlier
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
