package shmseg

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/cloexec"
	"github.com/nempi/nempi/internal/job"
)

// secretWait bounds how long a caller may take to say the secret. A rank says
// it as it connects, but may be descheduled on an oversubscribed host.
const secretWait = 30 * time.Second

// An Offer hands a segment to the other ranks of the host, over a Unix socket.
// A caller must have this process's user id, and know the ticket's secret: the
// socket's name is visible to the whole host, and in a user namespace without
// a mapping every user has the same id.
type Offer struct {
	segment      *Segment
	listener     int
	name, secret string
	last         *os.File // the connection to the last rank that was served
}

// Offer starts to listen. The caller must Close the offer.
func (s *Segment) Offer() (*Offer, error) {
	fd, err := unixSocket()
	if err != nil {
		return nil, err
	}
	o := &Offer{segment: s, listener: fd, name: rand.Text(), secret: rand.Text()}
	if err = unix.Bind(fd, &unix.SockaddrUnix{Name: socketPath(o.name)}); err == nil {
		err = unix.Listen(fd, job.MaxNeighbours)
	}
	if err != nil {
		o.Close()
		return nil, fmt.Errorf("offering shared memory: %w", err)
	}
	return o, nil
}

// Ticket returns what Fetch needs: one short word.
func (o *Offer) Ticket() string { return o.name + "." + o.secret }

// Serve returns once every other rank of the host has the segment, or with the
// cause of ctx when that ends. Strangers are dropped.
func (o *Offer) Serve(ctx context.Context) error {
	defer context.AfterFunc(ctx, o.wake)()
	for left := o.segment.ranks - 1; left > 0; {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		conn, _, err := cloexec.Accept(o.listener)
		if errors.Is(err, unix.EINTR) || errors.Is(err, unix.ECONNABORTED) {
			continue
		}
		if err != nil {
			return fmt.Errorf("handing over shared memory: %w", err)
		}
		if o.serve(ctx, conn) {
			left--
		}
	}
	if o.last != nil {
		o.segment.lifelines, o.last = append(o.segment.lifelines, o.last), nil
	}
	return nil
}

// wake ends a wait in accept, by calling as a stranger.
func (o *Offer) wake() {
	if conn, err := unixSocket(); err == nil {
		_ = uninterrupted(func() error { return unix.Connect(conn, &unix.SockaddrUnix{Name: socketPath(o.name)}) }) // Serve may have returned
		_ = unix.Close(conn)
	}
}

// serve takes over conn, and reports whether it was a rank and now has the segment.
func (o *Offer) serve(ctx context.Context, conn int) bool {
	user, err := peerUser(conn)
	if err != nil || user != os.Geteuid() || unix.SetNonblock(conn, true) != nil {
		_ = unix.Close(conn)
		return false
	}
	file := os.NewFile(uintptr(conn), "handover")
	defer func() {
		if file != nil {
			_ = file.Close()
		}
	}()
	secret := make([]byte, len(o.secret))
	_ = file.SetReadDeadline(time.Now().Add(secretWait)) // it fails only for a file that cannot be polled
	stop := shutDownAfter(ctx, conn)
	_, err = io.ReadFull(file, secret)
	stop()
	if err != nil || subtle.ConstantTimeCompare(secret, []byte(o.secret)) != 1 {
		return false
	}
	fds := []int{int(o.segment.file.Fd())}
	if o.last != nil {
		fds = append(fds, int(o.last.Fd()))
	}
	if uninterrupted(func() error { return unix.Sendmsg(conn, []byte{0}, unix.UnixRights(fds...), nil, 0) }) != nil {
		return false
	}
	_ = file.SetReadDeadline(time.Time{})
	o.last, file = file, o.last
	return true
}

// shutDownAfter ends the reads of a socket when ctx does. The socket must stay open until stop has returned.
func shutDownAfter(ctx context.Context, conn int) (stop func()) {
	done := make(chan struct{})
	cancel := context.AfterFunc(ctx, func() {
		_ = unix.Shutdown(conn, unix.SHUT_RDWR) // it fails only if the other end has gone
		close(done)
	})
	return func() {
		if !cancel() {
			<-done
		}
	}
}

// Close stops listening.
func (o *Offer) Close() {
	_ = unix.Close(o.listener)
	removeSocket(socketPath(o.name))
}

// Fetch maps the segment that the ticket's Offer holds.
func Fetch(p *job.Place, ticket string) (*Segment, error) {
	fds, err := receive(context.Background(), ticket)
	if err != nil {
		return nil, fmt.Errorf("fetching shared memory from rank %d: %w", p.Neighbours[0], err)
	}
	s, err := attach(os.NewFile(uintptr(fds[0]), "segment"), len(p.Neighbours))
	for _, fd := range fds[1:] {
		if err == nil {
			s.holdLifeline(fd)
		} else {
			_ = unix.Close(fd)
		}
	}
	return s, err
}

// receive returns the segment's descriptor, and then the lifelines.
func receive(ctx context.Context, ticket string) ([]int, error) {
	conn, err := unixSocket()
	if err != nil {
		return nil, err
	}
	fds, err := request(ctx, conn, ticket)
	if err != nil {
		_ = unix.Close(conn)
		return nil, cmp.Or(ctx.Err(), err)
	}
	return append(fds, conn), nil
}

func request(ctx context.Context, conn int, ticket string) ([]int, error) {
	name, secret, _ := strings.Cut(ticket, ".")
	err := uninterrupted(func() error { return unix.Connect(conn, &unix.SockaddrUnix{Name: socketPath(name)}) })
	if err != nil && !errors.Is(err, unix.EISCONN) {
		return nil, os.NewSyscallError("connect", err)
	}
	if user, err := peerUser(conn); err != nil || user != os.Geteuid() {
		return nil, errors.Join(err, errors.New("it runs as another user"))
	}
	if err := uninterrupted(func() error { return unix.Sendmsg(conn, []byte(secret), nil, nil, 0) }); err != nil {
		return nil, os.NewSyscallError("sendmsg", err)
	}
	defer shutDownAfter(ctx, conn)()
	return receiveDescriptors(conn)
}

func receiveDescriptors(conn int) (fds []int, err error) {
	err = uninterrupted(func() (err error) {
		fds, err = cloexec.Receive(conn)
		return err
	})
	if err == nil && len(fds) == 0 {
		return nil, errors.New("it refused, or has ended")
	}
	return fds, os.NewSyscallError("recvmsg", err)
}

func unixSocket() (int, error) {
	fd, err := cloexec.Socket(unix.AF_UNIX)
	return fd, os.NewSyscallError("socket", err)
}

func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
