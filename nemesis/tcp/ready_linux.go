//go:build linux && !portable

package tcp

import "golang.org/x/sys/unix"

// readsPerPoll bounds a poll's work. epoll takes the ready sockets in turn.
const readsPerPoll = 16

// A readySet finds the connections that have something to read, at a cost that
// does not grow with those that have not.
type readySet struct {
	epoll  int
	added  int // how many of the connections it knows
	events []unix.EpollEvent
	found  []*conn
}

// among returns some of conns that can be read. conns only ever grows.
func (s *readySet) among(conns []*conn) (_ []*conn, err error) {
	if s.events == nil {
		s.epoll, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC)
		if err != nil {
			return nil, err
		}
		s.events = make([]unix.EpollEvent, readsPerPoll)
	}
	for ; s.added < len(conns); s.added++ {
		event := unix.EpollEvent{Events: unix.EPOLLIN, Fd: int32(s.added)}
		if err := unix.EpollCtl(s.epoll, unix.EPOLL_CTL_ADD, conns[s.added].fd, &event); err != nil {
			return nil, err
		}
	}
	n, err := unix.EpollWait(s.epoll, s.events, 0)
	if err != nil && !transient(err) {
		return nil, err
	}
	s.found = s.found[:0]
	for _, event := range s.events[:max(n, 0)] {
		if c := conns[event.Fd]; c.readable() {
			s.found = append(s.found, c)
		} else if err := unix.EpollCtl(s.epoll, unix.EPOLL_CTL_DEL, c.fd, nil); err != nil {
			return nil, err
		}
	}
	return s.found, nil
}

func (s *readySet) close() {
	if s.events != nil {
		_ = unix.Close(s.epoll)
	}
}
