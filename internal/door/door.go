// Package door limits the callers of a port that have yet to prove the job's secret, in
// number and in time. The oldest makes way for a new one, so silent strangers lock nobody out.
package door

import (
	"slices"
	"sync"
	"time"
)

// ProofTime is what a caller has to prove the secret, and ample on a busy machine. While others
// wait for its place it has only fairTime, which is many round trips within a cluster.
// A rank or a node that is turned away calls again.
const ProofTime, fairTime = 10 * time.Second, 250 * time.Millisecond

// A Conn is a caller's connection.
type Conn interface{ SetDeadline(time.Time) error }

// A Door holds the callers that are in a handshake. It is safe from any goroutine.
type Door struct {
	places chan struct{}

	mu      sync.Mutex
	callers []caller // oldest first
}

type caller struct {
	conn  Conn
	since time.Time
}

// New returns a door with so many places.
func New(places int) *Door { return &Door{places: make(chan struct{}, places)} }

// Enter waits for a place, and gives conn its deadline. The caller must then Leave, exactly once.
func (d *Door) Enter(conn Conn) {
	for entered := false; !entered; {
		select {
		case d.places <- struct{}{}:
			entered = true
		case <-time.After(d.hurryOldest()):
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	now := time.Now()
	_ = conn.SetDeadline(now.Add(ProofTime)) // it fails only for one that is closed, or cannot be polled
	d.callers = append(d.callers, caller{conn, now})
}

// hurryOldest shortens the oldest caller's time if the door is full, and returns
// when to look again.
func (d *Door) hurryOldest() time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.callers) == cap(d.places) {
		_ = d.callers[0].conn.SetDeadline(d.callers[0].since.Add(fairTime))
	}
	return fairTime
}

// HurryAll shortens every caller's time, so that strangers cannot keep the last descriptors.
func (d *Door) HurryAll() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range d.callers {
		_ = c.conn.SetDeadline(c.since.Add(fairTime))
	}
}

// Leave gives up a caller's place, and lifts its deadline. It returns false if conn has been closed.
func (d *Door) Leave(conn Conn) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.callers = slices.DeleteFunc(d.callers, func(c caller) bool { return c.conn == conn })
	<-d.places
	return conn.SetDeadline(time.Time{}) == nil
}
