package am

import (
	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/mpi"
)

var errInsideHandler = errs.New(errs.Arg, "it was called from a handler, and would wait for that handler to return; call it from another goroutine")

// Quiesce waits until no message is left. It is collective, and returns once all that
// the ranks sent before calling it has been handled, and so has all that those handlers
// sent in turn. It does for an endpoint what MPI_Win_fence does for a window. From a
// handler it gives [mpi.ErrArg].
//
// It also waits for what other goroutines send meanwhile, so one that never pauses keeps
// it from returning.
func (e *Endpoint) Quiesce() error {
	return e.explain("Quiesce", e.collective(func() error { return e.quiesce(false) }))
}

// Close calls [Endpoint.Quiesce], and then ends the endpoint (MPI_Comm_disconnect). It
// is collective. Once it has been called, sends from outside a handler give
// [mpi.ErrClosed]. From a handler, Close gives [mpi.ErrArg]. Finalize closes an endpoint
// that is still open.
func (e *Endpoint) Close() error { return e.explain("Close", e.collective(e.close)) }

// service is the Endpoint as core sees it.
type service Endpoint

// OnFinalize implements core.Service.
func (s *service) OnFinalize() {
	_ = (*Endpoint)(s).Close() // either it is closed now, or Finalize meets the same failure
}

// RunsHandlers implements core.Service.
func (*service) RunsHandlers() bool { return true }

// collective runs a collective call, if the caller may make one.
func (e *Endpoint) collective(call func() error) error {
	if !e.exists() {
		return errNoEndpoint
	}
	if insideHandler() {
		return errInsideHandler
	}
	e.inCollective.Lock()
	defer e.inCollective.Unlock()
	if err := e.refusal(); err != nil {
		return err
	}
	return call()
}

// What a rank reports at the end of a round of quiesce.
const (
	sentMore = 1 << iota
	staysOpen
)

// quiesce repeats rounds until no message is left. After a round's barrier, all that
// each rank sent before its flush has been handled. If none has sent since, no handler
// is running or due, so none can send again.
//
// A rank that closes its endpoint goes on with the rounds until every rank does.
// Otherwise one that finalizes early would leave the others waiting in a later Quiesce.
func (e *Endpoint) quiesce(closes bool) error {
	for {
		if err := e.flush(); err != nil {
			return err
		}
		var news uint8
		if !closes {
			news = staysOpen
		}
		e.sending.Lock()
		if len(e.unflushed) > 0 {
			news |= sentMore
		}
		e.sending.Unlock()
		news, err := mpi.AllreduceValue(e.comm, news, mpi.Or)
		if err != nil || news == 0 || news == staysOpen && !closes {
			return err
		}
	}
}

// flush waits until this rank's messages so far have been handled, and then
// until every rank has done so. Once a rank has failed it waits for nobody.
func (e *Endpoint) flush() error {
	var lost error
	e.channel.Engine().Locked(func(in ch3.Held) { lost = in.MemberFailure(e.channel) })
	if lost != nil {
		return lost
	}
	receipts, err := e.askReceipts()
	for _, receipt := range receipts {
		if _, failure := receipt.Wait(); failure != nil {
			err = failure
		}
	}
	if err != nil {
		return err
	}
	return e.comm.Barrier()
}

func (e *Endpoint) askReceipts() (receipts []ch3.Request, err error) {
	e.sending.Lock()
	defer e.sending.Unlock()
	for _, to := range e.unflushed {
		if err := e.sendControl(prefix{kind: kindFlush, receipts: 1}, to); err != nil {
			return receipts, err
		}
		e.targets[to].unflushed = false
		receipts = append(receipts, e.expectReceipt(to))
	}
	e.unflushed = e.unflushed[:0]
	return receipts, nil
}

// close leaves the endpoint's goroutine running if a rank has failed, as the others may still wait for it.
func (e *Endpoint) close() error {
	defer e.world().Services().Remove(e.core().ID())
	e.setState(closing)
	err := e.quiesce(true)
	e.setState(closed)
	if err == nil {
		err = e.flush() // another endpoint's handler may have sent since the last round
	}
	if err != nil {
		return err
	}
	e.sending.Lock()
	err = e.sendControl(prefix{kind: kindStop}, e.comm.Rank())
	e.sending.Unlock()
	if err != nil {
		return err
	}
	<-e.stopped
	return e.comm.Free()
}

func (e *Endpoint) setState(s state) {
	e.sending.Lock()
	defer e.sending.Unlock()
	e.state = s
}
