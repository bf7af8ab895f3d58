//go:build libmpi

package libmpi

// Requests: waiting for them, testing, cancelling and freeing them.

// #include "backend.h"
import "C"

import (
	"cmp"
	"context"
	"errors"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
)

// A request is an MPI_Request. It is over once none of the engine's requests in it is
// pending, and settled once their outcome is in it. It stays so until it is retired.
type request struct {
	comm   *comm
	main   ch3.Request   // whose status it has
	others []ch3.Request // those not yet spent
	send   ch3.Request   // an MPI_Isendrecv's; it is also among the others, which a wait changes
	// after, if set, finishes the call in the thread that learns of its end.
	after      func(err error)
	collective bool

	persistent  *persistent
	inactive    bool // it is persistent, and has not been started
	generalized *generalized

	status    p2p.Status
	hasStatus bool
	err       error
}

var requests = table[request]{kind: "MPI_Request", null: C.MPI_REQUEST_NULL, class: C.MPI_ERR_REQUEST}

// activeRequest returns nil for one that is null or inactive.
func activeRequest(h int) *request {
	if h == C.MPI_REQUEST_NULL {
		return nil
	}
	if r := requests.get(handle(h)); !r.inactive {
		return r
	}
	return nil
}

// pending returns one of the engine's requests that r waits for, if there is any.
func (r *request) pending() (ch3.Request, bool) {
	for len(r.others) > 0 {
		if r.others[0].Pending() {
			return r.others[0], true
		}
		r.spendOther()
	}
	return r.main, r.main.Pending()
}

func (r *request) over() bool {
	_, pending := r.pending()
	return !pending
}

func (r *request) spendOther() {
	_, err := r.others[0].Wait()
	r.err, r.others = cmp.Or(r.err, err), r.others[1:]
}

// keep takes the outcome of one of r's parts, which has been spent.
func (r *request) keep(part ch3.Request, s p2p.Status, err error) {
	r.err = cmp.Or(r.err, err)
	if part == r.main {
		r.status, r.hasStatus = s, true
	}
}

// poll gives the engine a turn, and reports whether r is then over.
func (r *request) poll() bool {
	if part, pending := r.pending(); pending {
		if done, s, err := part.Test(); done {
			r.keep(part, s, err)
		}
	}
	return r.over()
}

// settle waits for r, and puts its status in dst. It returns r's failure, or nil.
func (r *request) settle(dst *C.MPI_Status) *failure {
	for len(r.others) > 0 {
		r.spendOther()
	}
	if !r.hasStatus {
		s, err := r.main.Wait()
		r.keep(r.main, s, err)
	}
	if after := r.after; after != nil {
		r.after = nil
		after(r.err)
	}
	s, cancelled := r.status, r.err != nil && errors.Is(r.err, context.Canceled)
	s.Source = r.comm.fromChannel(s.Source)
	putStatus(dst, &s, cancelled)
	switch {
	case r.generalized != nil:
		return r.generalized.query(dst)
	case r.err == nil || cancelled:
		return nil
	}
	f := failureOf(r.err)
	f.on = r.comm
	return f
}

// finish settles entry i of the program's array, and retires it unless the call only peeks.
func (r *request) finish(how int, handles ints, i int, dst *C.MPI_Status) *failure {
	f := r.settle(dst)
	switch g := r.generalized; {
	case how == C.NEMPI_PEEK:
	case r.persistent != nil:
		r.inactive = true
	default:
		requests.remove(handle(handles.get(i)))
		handles.set(i, C.MPI_REQUEST_NULL)
		if g != nil {
			f = cmp.Or(g.release(), f)
		}
	}
	return f
}

// deliver gives the program r, if its call makes a request, and otherwise waits for it.
func (r *request) deliver(made ints, status *C.MPI_Status) {
	if made.given() {
		made.setHandle(requests.add(*r))
	} else {
		r.settle(status).raise()
	}
}

func putEmptyStatus(dst *C.MPI_Status) {
	if dst != nil {
		putStatus(dst, new(p2p.NoStatus()), false)
		dst.MPI_ERROR = C.MPI_SUCCESS
	}
}

//export nempi_Wait
func nempi_Wait(how int, h, flag ints, status *C.MPI_Status) (code C.int) {
	defer catch(&code)
	r := activeRequest(h.get(0))
	flag.need()
	over := r == nil || how == C.NEMPI_WAIT || r.poll()
	flag.putFlag(over)
	if r == nil {
		putEmptyStatus(status)
	} else if over {
		r.finish(how, h, 0, status).raise()
	}
	return
}

// classify checks the program's array. It returns the index of the first request that is
// over, and the first that is not; each is -1 if there is none.
func classify(n int, handles ints) (over, pending int) {
	over, pending = -1, -1
	for i := count(n) - 1; i >= 0; i-- {
		switch r := activeRequest(handles.get(i)); {
		case r == nil:
		case r.over():
			over = i
		default:
			pending = i
		}
	}
	return over, pending
}

// firstOver returns the index of a request that is over, or -1. If the call waits, that is
// only where none is active.
func firstOver(how, n int, handles ints) (index int, anyActive bool) {
	over, pending := classify(n, handles)
	if over < 0 && pending >= 0 && how != C.NEMPI_WAIT {
		activeRequest(handles.get(pending)).poll()
		over, _ = classify(n, handles)
	}
	for over < 0 && pending >= 0 && how == C.NEMPI_WAIT {
		awaitPart(n, handles)
		over, _ = classify(n, handles)
	}
	return over, over >= 0 || pending >= 0
}

// awaitPart returns once one of the engine's requests in the array has ended.
func awaitPart(n int, handles ints) {
	const fewRequests = 64 // these need no allocation
	parts, owners := make([]ch3.Request, 0, fewRequests), make([]*request, 0, fewRequests)
	for i := range n {
		if r := activeRequest(handles.get(i)); r != nil {
			part, pending := r.pending()
			if !pending {
				return
			}
			parts, owners = append(parts, part), append(owners, r)
		}
	}
	if i, s, err := ch3.WaitAny(context.Background(), "WaitAny", parts); i >= 0 {
		owners[i].keep(parts[i], s, err)
	}
}

//export nempi_Waitany
func nempi_Waitany(how, n int, handles, index, flag ints, status *C.MPI_Status) (code C.int) {
	defer catch(&code)
	index.put(C.MPI_UNDEFINED)
	flag.need()
	i, anyActive := firstOver(how, n, handles)
	flag.putFlag(i >= 0 || !anyActive)
	if !anyActive {
		putEmptyStatus(status)
	} else if i >= 0 {
		index.put(i)
		activeRequest(handles.get(i)).finish(how, handles, i, status).raise()
	}
	return
}

// outcomes are the failures of a call on several requests, by the index of their status.
type outcomes map[int]*failure

func (o *outcomes) note(i int, f *failure) {
	if f != nil && *o == nil {
		*o = outcomes{}
	}
	if f != nil {
		(*o)[i] = f
	}
}

// raise fails if any request has, and then sets MPI_ERROR in each of the n statuses.
func (o outcomes) raise(statuses *C.MPI_Status, n int) {
	var first *failure
	for i := 0; len(o) > 0 && i < n; i++ {
		code := C.int(C.MPI_SUCCESS)
		if f := o[i]; f != nil {
			code, first = f.record(), cmp.Or(first, f)
		}
		if status := statusAt(statuses, i); status != nil {
			status.MPI_ERROR = code
		}
	}
	if first != nil {
		_, text := describe(first.code)
		panic(&failure{code: C.MPI_ERR_IN_STATUS, text: "the first error is " + text, route: route{first.on, first.code}})
	}
}

//export nempi_Waitall
func nempi_Waitall(how, n int, handles, flag ints, statuses *C.MPI_Status) (code C.int) {
	defer catch(&code)
	flag.putFlag(false)
	if _, pending := classify(n, handles); pending >= 0 && how != C.NEMPI_WAIT {
		for i := pending; i < n; i++ {
			if r := activeRequest(handles.get(i)); r != nil && !r.poll() {
				return
			}
		}
	}
	flag.putFlag(true)
	var failed outcomes
	for i := range n {
		if r := activeRequest(handles.get(i)); r != nil {
			failed.note(i, r.finish(how, handles, i, statusAt(statuses, i)))
		} else {
			putEmptyStatus(statusAt(statuses, i))
		}
	}
	failed.raise(statuses, n)
	return
}

//export nempi_Waitsome
func nempi_Waitsome(how, n int, handles, done, indices ints, statuses *C.MPI_Status) (code C.int) {
	defer catch(&code)
	done.put(C.MPI_UNDEFINED)
	first, anyActive := firstOver(how, n, handles)
	if !anyActive {
		return
	}
	var failed outcomes
	found := 0
	for i := first; i >= 0 && i < n; i++ {
		if r := activeRequest(handles.get(i)); r != nil && r.over() {
			indices.set(found, i)
			failed.note(found, r.finish(how, handles, i, statusAt(statuses, found)))
			found++
		}
	}
	done.put(found)
	failed.raise(statuses, found)
	return
}

// Another thread may be waiting for the request, so this reads only what that leaves alone.
//
//export nempi_Cancel
func nempi_Cancel(h ints) (code C.int) {
	defer catch(&code)
	r := requests.get(h.handle())
	if r.generalized != nil {
		r.generalized.cancel()
		return
	}
	main, send := r.main, r.send // once main has ended, that thread may retire r
	if main.Cancel() {
		send.StartCancel() // only now, or a message that has been received would be reported as cancelled
	} else {
		main.StartCancel()
	}
	return
}

//export nempi_Request_free
func nempi_Request_free(h ints) (code C.int) {
	defer catch(&code)
	r := *requests.get(h.handle())
	if r.generalized != nil && r.generalized.abandon() {
		h.setHandle(C.MPI_REQUEST_NULL)
		return
	}
	if r.collective && !r.over() {
		fail(C.MPI_ERR_REQUEST, "the request of a collective cannot be freed; wait for it")
	}
	requests.take(h)
	if r.collective {
		r.settle(nil).raise()
	}
	for _, part := range append(r.others, r.main) {
		part.Detach()
	}
	if r.generalized != nil {
		r.generalized.release().raise()
	}
	return
}
