//go:build !linux || portable

package tcp

import "golang.org/x/sys/unix"

// A readySet finds the connections that have something to read.
type readySet struct {
	fds   []unix.PollFd
	found []*conn
}

// among returns those of conns that can be read. conns only ever grows.
func (s *readySet) among(conns []*conn) ([]*conn, error) {
	for _, c := range conns[len(s.fds):] {
		s.fds = append(s.fds, unix.PollFd{Fd: int32(c.fd), Events: unix.POLLIN})
	}
	if _, err := unix.Poll(s.fds, 0); err != nil && !transient(err) {
		return nil, err
	}
	s.found = s.found[:0]
	for i, fd := range s.fds {
		if fd.Revents != 0 {
			s.found = append(s.found, conns[i])
		}
	}
	return s.found, nil
}

func (*readySet) close() {}
