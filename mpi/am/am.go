// Package am sends active messages: each names a handler, which runs on the target rank
// with no call from that rank. MPI has no counterpart; the nearest is a thread that
// loops on MPI_Recv from MPI_ANY_SOURCE.
//
// Every rank calls [Open] with the same set of named handlers. Any rank can then run one
// on any other with [Endpoint.Send], or with [Endpoint.Post] to learn when it has run.
// [Endpoint.Quiesce] waits until all messages have been handled, including those that
// handlers sent, and [Endpoint.Close] ends the endpoint.
package am

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/coll"
	"github.com/nempi/nempi/mpi/internal/core"
)

// How it works: a message is a frame on the endpoint's own communicator (frame.go),
// followed by whatever does not fit in it. The sender writes it (send.go, window.go)
// and the target's goroutine runs its handler (serve.go). A frame may ask for
// receipts, which come back in order once the handler has returned. They complete a
// Post, slow down a sender that is far ahead (flow.go), and tell Quiesce that a
// rank's messages have been handled (quiesce.go).

// A Message is what a handler is given: the buffer and the MPI_Status of a receive.
type Message struct {
	// Source is the sender's rank in the endpoint's communicator.
	Source int
	// Header and Payload are valid until the handler returns. Each starts on a
	// multiple of 8 bytes, except a Payload from [Endpoint.SendTo].
	Header, Payload []byte
}

// A Handler is run for each message that names it (the body of a loop on MPI_Recv). An
// endpoint's handlers run one at a time, on a goroutine of its own, and get each
// sender's messages in the order of sending.
//
// A handler may send. Such a send copies its data, and never waits. A handler that
// panics ends the job.
type Handler func(e *Endpoint, m Message)

// An Endpoint sends active messages, and runs the handlers for those that this rank gets
// (the nearest in MPI is an MPI_Comm of its own). It is safe from any number of
// goroutines.
type Endpoint struct {
	// These never change.
	comm     *mpi.Comm
	channel  *ch3.Channel
	names    []string // sorted, so every rank numbers them alike
	numbers  map[string]uint32
	handlers []Handler
	stopped  chan struct{} // closes when the endpoint's goroutine ends

	// sending keeps the parts of one message together. Its holder never waits.
	sending   sync.Mutex
	state     state
	targets   []target
	unflushed []int  // the targets that have been sent something since the last flush began
	frame     []byte // where the next frame is put together

	receipt [1]byte // written by the engine, and never read

	profile profile

	// inCollective is held throughout Quiesce and Close.
	inCollective sync.Mutex
}

// A state says whose sends an endpoint takes.
type state uint8

const (
	open    state = iota
	closing       // only handlers'
	closed
)

var (
	errNoEndpoint = errs.New(errs.Arg, "the endpoint is nil, or was not made by Open")
	errClosed     = errs.New(errs.Closed, "the endpoint has been closed")
)

// Open returns an endpoint with those handlers. It is collective. The endpoint's
// messages are kept apart from all others on c, as after MPI_Comm_dup. If the ranks do
// not all give the same names, or a handler is nil, every rank gets [mpi.ErrArg].
//
// A handler may run before Open has returned on its rank.
//
// If c is from [mpi.Comm.WithContext], its context can end Open, which then fails on
// every rank. It ends no call on the endpoint.
func Open(c *mpi.Comm, handlers map[string]Handler) (*Endpoint, error) {
	comm, err := c.Dup()
	if err != nil {
		return nil, fmt.Errorf("am: Open: %w", err)
	}
	(*core.Comm)(comm).Serve()
	e := &Endpoint{
		comm:    comm,
		channel: (*core.Comm)(comm).PointToPoint(),
		names:   slices.Sorted(maps.Keys(handlers)),
		numbers: make(map[string]uint32, len(handlers)),
		stopped: make(chan struct{}),
		targets: make([]target, comm.Size()),
		frame:   make([]byte, maxFrame),
	}
	e.profile.start(len(handlers))
	for number, name := range e.names {
		e.numbers[name] = uint32(number)
		e.handlers = append(e.handlers, handlers[name])
	}
	// On c, so that a rank whose context ends leaves no other waiting.
	if err = e.checkHandlers(c); err == nil {
		err = coll.Confirm((*core.Comm)(c), "Open")
	}
	if err != nil {
		_ = comm.Free() // it can only repeat err
		return nil, e.explain("Open", err)
	}
	e.world().Services().Add(e.core().ID(), (*service)(e))
	go e.serve()
	return e, nil
}

// checkHandlers returns, on every rank, the error of the lowest whose handlers are wrong.
func (e *Endpoint) checkHandlers(c *mpi.Comm) error {
	quoted := make([]string, len(e.names))
	for i, name := range e.names {
		quoted[i] = strconv.Quote(name)
	}
	list, err := mpi.BcastAppend(c, nil, []byte(strings.Join(quoted, "\n")), 0)
	if err != nil {
		return err
	}
	first := strings.FieldsFunc(string(list), func(r rune) bool { return r == '\n' })
	rank, text, _, err := coll.FirstFailure((*core.Comm)(c), "Open", e.compareHandlers(quoted, first))
	if err != nil || rank < 0 {
		return err
	}
	return errs.New(errs.Arg, "rank %d %s", rank, text)
}

// compareHandlers checks this rank's handlers, and their quoted names against rank 0's.
// Its error's text follows "rank N ".
func (e *Endpoint) compareHandlers(own, first []string) error {
	if i := slices.IndexFunc(e.handlers, func(h Handler) bool { return h == nil }); i >= 0 {
		return fmt.Errorf("gave nil for the handler %s", own[i])
	}
	if slices.Equal(own, first) {
		return nil
	}
	const advice = "every rank must open the same names"
	if i := slices.IndexFunc(own, func(name string) bool { return !slices.Contains(first, name) }); i >= 0 {
		return fmt.Errorf("has the handler %s, and rank 0 has not; %s", own[i], advice)
	}
	i := slices.IndexFunc(first, func(name string) bool { return !slices.Contains(own, name) })
	return fmt.Errorf("lacks the handler %s, which rank 0 has; %s", first[i], advice)
}

func (e *Endpoint) exists() bool { return e != nil && e.comm != nil }

func (e *Endpoint) core() *core.Comm { return (*core.Comm)(e.comm) }

func (e *Endpoint) world() *core.World { return e.core().World() }

// explain names the call in an error. It keeps nil.
func (e *Endpoint) explain(call string, cause error) error {
	switch {
	case cause == nil:
		return nil
	case !e.exists():
		return fmt.Errorf("am: %s: %w", call, cause)
	}
	return fmt.Errorf("am: %s: %w (on rank %d)", call, cause, e.comm.Rank())
}
