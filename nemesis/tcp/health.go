package tcp

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/fdlimit"
)

// Only the peer's kernel has to answer, so a rank that computes or is stopped is
// never taken for dead.
const (
	// An idle connection is probed after keepIdle seconds, and ends when
	// keepCount probes, keepGap apart, have had no answer.
	keepIdle, keepGap, keepCount = 5, 2, 5

	// patience is how long a host may be silent, whatever the connection is doing.
	patience = (keepIdle + keepGap*keepCount) * time.Second

	checkEvery = time.Second
)

var (
	errHungUp = errors.New("it ended without calling Finalize")
	errSilent = fmt.Errorf("its host has not answered for %v", patience)
)

// Died reports whether a loss means that the peer's process has ended, rather
// than that something has come between the two.
func Died(loss error) bool {
	return errors.Is(loss, errHungUp) || errors.Is(loss, unix.ECONNRESET) ||
		errors.Is(loss, unix.EPIPE) || errors.Is(loss, unix.ECONNREFUSED)
}

// lose records why the job cannot go on, if nothing else has. Any goroutine may call it.
func (l *Link) lose(err error) {
	select {
	case l.losses <- nameLimit(err):
	default:
	}
}

func nameLimit(err error) error {
	return fdlimit.Explain(err, "a rank keeps a socket for each peer that it talks to")
}

// losePeer is lose for a fault that concerns one peer.
func (l *Link) losePeer(rank int, err error) {
	if l.config.PeerLost == nil || fdlimit.Reached(err) {
		l.lose(err)
		return
	}
	l.mu.Lock()
	first := !l.lost[rank]
	l.lost[rank] = true
	l.mu.Unlock()
	if first && l.stopping.Err() == nil {
		l.config.PeerLost(rank, err)
	}
}

func (s *socket) loss(cause error) error {
	return fmt.Errorf("lost its connection to rank %d at %v: %w", s.rank, s.address, cause)
}

// breakOff stops using a connection.
func (l *Link) breakOff(c *conn, cause error) {
	c.broken, c.unwritable = true, true
	l.losePeer(c.rank, c.loss(cause))
}

// monitor reports the first loss, and looks for those that the poller cannot
// see, or is not there to.
func (l *Link) monitor() {
	ticker := time.NewTicker(checkEvery)
	defer ticker.Stop()
	for {
		select {
		case <-l.stopping.Done():
			return
		case <-ticker.C:
			l.check()
		case err := <-l.losses:
			if l.stopping.Err() == nil {
				l.config.Lost(err)
			}
			return
		}
	}
}

func (l *Link) check() {
	for _, s := range l.establishedSockets() {
		// No peer finishes before this rank has begun to. After that the poller is
		// at work, and can tell whether a goodbye came first.
		if hungUp(s.fd) && !l.parting.Load() {
			cause := pendingError(s.fd)
			if cause == nil {
				cause = errHungUp
			}
			l.losePeer(s.rank, s.loss(cause))
		} else if silent(s.fd) {
			l.losePeer(s.rank, s.loss(errSilent))
		}
	}
}

func hungUp(fd int) bool { return polls(fd, pollHangUp) }

// polls reports whether a socket has one of the events now, or an error.
func polls(fd int, events int16) bool {
	fds := []unix.PollFd{{Fd: int32(fd), Events: events}}
	n, err := unix.Poll(fds, 0)
	return err == nil && n > 0
}
