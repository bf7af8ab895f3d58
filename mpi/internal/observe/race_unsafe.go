//go:build race

package observe

import (
	"runtime"
	"unsafe"

	"github.com/nempi/nempi/ch3/p2p"
	"github.com/nempi/nempi/internal/layout"
)

// maxFlights bounds the goroutines of one rank's flights, each of which costs the
// race detector far more than it costs the runtime.
const maxFlights = 1024

// A flight shows the race detector that a buffer is in flight. The engine's own
// accesses cannot: the goroutine that polls is often the program's, and the lock
// orders the rest. So a goroutine that is ordered after the start, before the
// release, and with nothing in between, declares that it reads or writes the
// buffer. The engine would race with that writer too, so it receives into a
// shadow, which is copied at the release.
type flight struct {
	buf        layout.Buffer
	due, ended chan struct{}
}

func (o *Observer) beginFlight(op *p2p.Op) *flight {
	if op.Buf.Size() == 0 || o.flights == maxFlights {
		return nil
	}
	o.flights++
	l := &flight{buf: op.Buf, due: make(chan struct{}), ended: make(chan struct{})}
	if op.Mode&p2p.Receive != 0 {
		op.Buf = l.buf.Shadow()
		go l.receiveInFlight()
	} else {
		go l.sendInFlight()
	}
	return l
}

// These two give the detector's report a name that explains it.
func (l *flight) receiveInFlight() { l.hold(runtime.RaceWriteRange) }
func (l *flight) sendInFlight()    { l.hold(runtime.RaceReadRange) }

// hold declares its access twice. The first is seen at the program's own
// access; the second catches one after which the detector had forgotten the first.
func (l *flight) hold(access func(unsafe.Pointer, int)) {
	defer close(l.ended)
	span, touched := l.buf.Span(), runs(&l.buf)
	for range 2 {
		for _, r := range touched {
			access(unsafe.Pointer(&span[r.lo]), r.hi-r.lo)
		}
		runtime.RaceDisable() // so that this orders nothing
		<-l.due
		runtime.RaceEnable()
	}
}

// endFlight ends a flight. A receive has got n bytes.
func (o *Observer) endFlight(l *flight, op *p2p.Op, n int) {
	o.flights--
	runtime.RaceDisable()
	close(l.due)
	runtime.RaceEnable()
	<-l.ended
	if op.Mode&p2p.Receive != 0 {
		layout.Copy(&l.buf, &op.Buf, 0, n)
	}
}
