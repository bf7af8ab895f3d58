package tcp

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/cloexec"
	"github.com/nempi/nempi/internal/door"
	"github.com/nempi/nempi/internal/fdlimit"
)

const (
	// maxCallers is how many may be proving the secret at once. It bounds the descriptors
	// that strangers can hold, and further callers wait in the kernel's backlog.
	maxCallers = 64

	// acceptPause follows a failed accept, which would fail again at once.
	acceptPause = 50 * time.Millisecond

	// shortageTime is how long a caller waits for a descriptor. Handshakes give theirs back
	// well within it, and so does a program that opens many files for a moment.
	shortageTime = 2 * time.Second
)

// acceptAll answers calls until the link stops.
func (l *Link) acceptAll(listener *os.File, d *door.Door) {
	var failing time.Duration
	for l.stopping.Err() == nil {
		file, from, err := accept(listener)
		if err != nil {
			limit := patience
			if fdlimit.Reached(err) {
				limit = shortageTime
				d.HurryAll()
			}
			failing += acceptPause
			if failing > limit {
				l.lose(fmt.Errorf("cannot accept connections: %w", err))
			}
			l.pause(acceptPause)
			continue
		}
		failing = 0
		d.Enter(file)
		l.workers.Go(func() { l.admit(file, from, d) })
	}
}

// admit takes a caller that has entered the door through its handshake. If that fails, it tries again or has died.
func (l *Link) admit(file *os.File, from netip.AddrPort, d *door.Door) {
	defer closeWhen(l.stopping, file)()
	leave := sync.OnceValue(func() bool { return d.Leave(file) })
	defer leave()
	c := l.newCall(file, false)
	hello, err := c.exchange(nil, helloBytes)
	if err != nil {
		return
	}
	if c.records != nil {
		leave() // the cipher has proven the secret, and has used the one round trip that a full door allows
	}
	if rank, err := l.answer(c, hello); err == nil && leave() {
		defer l.beginFinishing(rank)()
		_ = l.finishHandshake(c, rank, from, false)
	}
}

func accept(listener *os.File) (*os.File, netip.AddrPort, error) {
	raw, err := listener.SyscallConn()
	if err != nil {
		return nil, netip.AddrPort{}, err
	}
	var fd int
	var from unix.Sockaddr
	closed := raw.Read(func(own uintptr) bool {
		for {
			fd, from, err = cloexec.Accept(int(own))
			fd, err = nonblocking(fd, err)
			if fdlimit.Reached(err) && !polls(int(own), unix.POLLIN) {
				err = nil // Linux says so even if nobody is calling
				return false
			}
			if !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ECONNABORTED) {
				return !errors.Is(err, unix.EAGAIN)
			}
		}
	})
	if err = errors.Join(closed, err); err != nil {
		return nil, netip.AddrPort{}, err
	}
	file := os.NewFile(uintptr(fd), "connection")
	if err := tune(fd); err != nil {
		_ = file.Close()
		return nil, netip.AddrPort{}, err
	}
	return file, fromSockaddr(from), nil
}
