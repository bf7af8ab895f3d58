package core

import (
	"maps"
	"slices"
	"sync"
)

// A Service is a window or an endpoint: something that answers other ranks with
// no call from its own.
type Service interface {
	// OnFinalize is called when the rank finalizes with the service still open. It
	// returns once no other rank will need the service, or the job has failed.
	OnFinalize()
	// RunsHandlers reports whether it is an endpoint, whose handlers are the
	// program's code, and may send on any communicator until it is closed.
	RunsHandlers() bool
}

// Services are a rank's open services, by an id that all their ranks agree on.
// They are safe from any goroutine.
type Services struct {
	mu   sync.Mutex
	open map[uint64]Service
}

// Services returns the rank's open services.
func (w *World) Services() *Services { return &w.services }

// ID returns a number that every member has for the communicator, and that no
// other communicator of the job has.
func (c *Comm) ID() uint64 { return c.pointToPoint.Context() }

// Add lists a service.
func (s *Services) Add(id uint64, service Service) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.open == nil {
		s.open = map[uint64]Service{}
	}
	s.open[id] = service
}

// Find returns a listed service, or nil.
func (s *Services) Find(id uint64) Service {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.open[id]
}

// All returns the services that are listed now.
func (s *Services) All() []Service {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.open))
}

// Remove unlists a service.
func (s *Services) Remove(id uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.open, id)
}

// onFinalize runs every OnFinalize at once, since ranks have no common order for
// them. It calls endpointsClosed once the program can send no more. That must not
// wait for the windows, which wait for ranks that may be waiting for this one.
func (s *Services) onFinalize(endpointsClosed func()) {
	var endpoints, windows sync.WaitGroup
	s.mu.Lock()
	for _, service := range s.open {
		if service.RunsHandlers() {
			endpoints.Go(service.OnFinalize)
		} else {
			windows.Go(service.OnFinalize)
		}
	}
	s.mu.Unlock()
	endpoints.Wait()
	endpointsClosed()
	windows.Wait()
}
