package task

import (
	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/progress"
)

// Go runs f in a goroutine, as a request that completes with f's error. f
// must end soon after the engine starts to refuse its operations.
func Go(e *ch3.Engine, f func() error) ch3.Request {
	engine := e.Held()
	loop := engine.Loop()
	loop.Lock()
	defer loop.Unlock()
	h := engine.Begin(goroutine{engine}, "", ch3.ByHandle, false)
	go func() {
		err := f()
		loop.Lock()
		defer loop.Unlock()
		engine.Complete(h, p2p.NoStatus(), err)
	}()
	return h
}

// goroutine is the ch3.Owner of such a request. The function polls for itself, so those who wait for it do not.
type goroutine struct{ engine ch3.Held }

func (g goroutine) Await(h ch3.Request) {
	g.engine.Await(h, progress.Goal{Role: progress.Bystander, Reached: func() bool { return !h.Pending() }}, "", nil)
}

// Interrupt does nothing, as no context is bound to the request.
func (goroutine) Interrupt(error) {}

func (goroutine) NeedsGoroutine() bool { return true }

func (goroutine) Proxy() ch3.Request { return ch3.Request{} }
