package tcp

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// A watcher blocks in poll(2) on behalf of a poller that sleeps on its bell.
// Go's own poller would wake a thread for every packet, wanted or not.
type watcher struct {
	wanted []unix.PollFd // the poller's scratch

	// A byte in the pipe makes the goroutine look at set again.
	nudges, nudge *os.File

	mu      sync.Mutex
	set     []unix.PollFd // emptied when the goroutine is about to ring
	nudged  bool          // a byte is in the pipe
	stopped bool
}

// watch has the bell rung once a socket can be read, or a full one written.
func (l *Link) watch() {
	w := &l.watcher
	w.wanted = w.wanted[:0]
	for _, c := range l.open {
		var events int16
		if c.readable() {
			events = unix.POLLIN
		}
		if c.full && !c.unwritable {
			events |= unix.POLLOUT
		}
		if events != 0 {
			w.wanted = append(w.wanted, unix.PollFd{Fd: int32(c.fd), Events: events})
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped || slices.Equal(w.set, w.wanted) {
		return
	}
	if w.nudge == nil {
		var err error
		w.nudges, w.nudge, err = blockingPipe()
		if err != nil {
			l.cannotWatch(err)
			return
		}
		l.workers.Go(l.runWatcher)
	}
	w.set = append(w.set[:0], w.wanted...)
	if !w.nudged {
		w.nudged = true
		_, _ = w.nudge.Write([]byte{0}) // the pipe is empty, and open
	}
}

func (l *Link) runWatcher() {
	w := &l.watcher
	defer func() { _ = w.nudges.Close() }()
	fds := []unix.PollFd{{Fd: int32(w.nudges.Fd()), Events: unix.POLLIN}}
	var one [1]byte
	for {
		_, err := unix.Poll(fds, -1)
		if errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil {
			l.cannotWatch(err)
			return
		}
		nudged := fds[0].Revents != 0
		if nudged {
			if _, err := w.nudges.Read(one[:]); err != nil {
				return // stop has closed the other end
			}
		}
		w.mu.Lock()
		if nudged {
			w.nudged = false
		} else {
			w.set = w.set[:0]
		}
		fds = append(fds[:1], w.set...)
		w.mu.Unlock()
		if !nudged {
			l.bell.Ring()
		}
	}
}

func (w *watcher) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	if w.nudge != nil {
		_ = w.nudge.Close()
	}
}

func (l *Link) cannotWatch(err error) { l.lose(fmt.Errorf("cannot watch its sockets: %w", err)) }
