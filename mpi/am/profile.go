package am

import (
	"sync"
	"time"

	"github.com/nempi/nempi/internal/hw"
)

// HandlerStats is what one handler has done on this rank.
// The nearest in MPI is the MPI_T interface.
type HandlerStats struct {
	Calls int64         // that have returned
	Bytes int64         // in their headers and payloads
	Time  time.Duration // that they took
}

// A profile times handlers in ticks, since two readings of the clock would take
// most of what a message may cost. It learns their rate from its own age.
type profile struct {
	sync.Mutex
	began      time.Duration
	beganTicks int64
	handlers   []tally
}

type tally struct {
	HandlerStats
	ticks int64 // not yet in Time
}

func (p *profile) start(handlers int) {
	p.handlers = make([]tally, handlers)
	p.began, p.beganTicks = hw.Now(), hw.Ticks()
}

func (p *profile) add(handler uint32, bytes int, ticks int64) {
	t := &p.handlers[handler]
	p.Lock()
	t.Calls++
	t.Bytes += int64(bytes)
	t.ticks += max(ticks, 0)
	p.Unlock()
}

// Profile returns what each handler has done on this rank so far, by name. It
// works after Close too. The nearest in MPI is the MPI_T interface.
func (e *Endpoint) Profile() map[string]HandlerStats {
	if !e.exists() {
		return nil
	}
	p, stats := &e.profile, make(map[string]HandlerStats, len(e.names))
	p.Lock()
	defer p.Unlock()
	ticks := max(hw.Ticks()-p.beganTicks, 1)
	tick := float64(hw.Now()-p.began) / float64(ticks)
	for number, name := range e.names {
		t := &p.handlers[number]
		t.Time, t.ticks = t.Time+time.Duration(float64(t.ticks)*tick), 0
		stats[name] = t.HandlerStats
	}
	return stats
}
