//go:build libmpi

package libmpi

// Generalized requests, which the program completes itself.

// #include "backend.h"
import "C"

import (
	"sync"

	"github.com/nempi/nempi/mpi/internal/task"
)

// generalized is the part of a request from MPI_Grequest_start.
type generalized struct {
	onQuery, onFree, onCancel, state address
	done                             chan struct{} // closed when it is complete

	mu                  sync.Mutex
	complete, abandoned bool
}

//export nempi_Grequest_start
func nempi_Grequest_start(onQuery, onFree, onCancel, state address, made ints) (code C.int) {
	defer catch(&code)
	made.need()
	g := &generalized{onQuery: onQuery, onFree: onFree, onCancel: onCancel, state: state, done: make(chan struct{})}
	main := task.Go(process.self.channel.Engine(), func() error {
		<-g.done
		return nil
	})
	made.setHandle(requests.add(request{comm: process.self, main: main, generalized: g}))
	return
}

//export nempi_Grequest_complete
func nempi_Grequest_complete(h handle) (code C.int) {
	defer catch(&code)
	r := requests.get(h)
	g, main := r.generalized, r.main
	if g == nil {
		fail(C.MPI_ERR_REQUEST, "the request is not from MPI_Grequest_start")
	}
	g.mu.Lock()
	again, abandoned := g.complete, g.abandoned
	g.complete = true
	g.mu.Unlock()
	if again {
		fail(C.MPI_ERR_REQUEST, "the request is complete already")
	}
	close(g.done)
	<-main.Done() // so that a test sees it from now on
	if abandoned {
		main.Detach()
		requests.remove(h)
		g.release().raise()
	}
	return
}

// abandon leaves it to MPI_Grequest_complete to free the request, unless that has been called.
func (g *generalized) abandon() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.abandoned = !g.complete
	return g.abandoned
}

func (g *generalized) cancel() {
	g.mu.Lock()
	complete := g.complete
	g.mu.Unlock()
	callbackFailure(C.nempi_call_cancel(g.onCancel, g.state, C.int(bit(complete)))).raise()
}

func (g *generalized) query(dst *C.MPI_Status) *failure {
	if dst == nil {
		dst = new(C.MPI_Status)
	}
	return callbackFailure(C.nempi_call_query(g.onQuery, g.state, dst))
}

func (g *generalized) release() *failure {
	return callbackFailure(C.nempi_call_free(g.onFree, g.state))
}
