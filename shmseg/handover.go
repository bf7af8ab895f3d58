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

// A caller that is refused for a full backlog calls again at growing intervals. An offer
// that has died is refused alike, so it gives up after as long as one caller can hold up the queue.
const firstRedial, longestRedial, redialFor = time.Millisecond, 100 * time.Millisecond, secretWait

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
			return fmt.Errorf("handing over shared memory: %w", nameLimit(err))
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
	if conn, err := dial(o.name); err == nil { // Serve may have returned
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
	if uninterrupted(func() error { return unix.Sendmsg(conn, []byte{0}, unix.UnixRights(fds...), nil, unix.MSG_NOSIGNAL) }) != nil {
		return false
	}
	_ = file.SetReadDeadline(time.Time{})
	if bsdSockets {
		awaitReceipt(ctx, conn, file)
	}
	o.last, file = file, o.last
	return true
}

// awaitReceipt returns once no descriptor is in flight on a connection: the caller
// has said that it has them, or has gone. Its death is for the lifelines to report.
func awaitReceipt(ctx context.Context, conn int, file *os.File) {
	defer shutDownAfter(ctx, conn)()
	_, _ = file.Read(make([]byte, 1))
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

// Fetch maps the segment that the ticket's Offer holds, unless ctx ends first.
func Fetch(ctx context.Context, p *job.Place, ticket string) (*Segment, error) {
	fds, err := receive(ctx, ticket)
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
	name, secret, _ := strings.Cut(ticket, ".")
	conn, err := redial(ctx, func() (int, error) { return dial(name) })
	if err != nil {
		return nil, err
	}
	fds, err := request(ctx, conn, secret, len(name)) // an offer makes the two equally long
	if err != nil {
		_ = unix.Close(conn)
		return nil, cmp.Or(ctx.Err(), err)
	}
	return append(fds, conn), nil
}

// dial returns a socket that is connected to the offer of that name.
func dial(name string) (int, error) {
	conn, err := unixSocket()
	if err != nil {
		return -1, err
	}
	err = uninterrupted(func() error { return unix.Connect(conn, &unix.SockaddrUnix{Name: socketPath(name)}) })
	if err != nil && !errors.Is(err, unix.EISCONN) {
		_ = unix.Close(conn)
		return -1, os.NewSyscallError("connect", err)
	}
	return conn, nil
}

// redial repeats a call for as long as a full backlog may be what refuses it.
func redial(ctx context.Context, call func() (int, error)) (int, error) {
	deadline := time.Now().Add(redialFor)
	for pause := firstRedial; ; pause = min(2*pause, longestRedial) {
		conn, err := call()
		if !bsdSockets || !errors.Is(err, unix.ECONNREFUSED) || time.Now().After(deadline) {
			return conn, err
		}
		select {
		case <-ctx.Done():
			return -1, ctx.Err()
		case <-time.After(pause):
		}
	}
}

func request(ctx context.Context, conn int, secret string, wholeLength int) ([]int, error) {
	if len(secret) < wholeLength { // the offer would wait for the rest
		return nil, errors.New("its ticket was cut short; the launcher must hold longer values")
	}
	if user, err := peerUser(conn); err != nil || user != os.Geteuid() {
		return nil, errors.Join(err, errors.New("it runs as another user"))
	}
	if err := uninterrupted(func() error { return unix.Sendmsg(conn, []byte(secret), nil, nil, unix.MSG_NOSIGNAL) }); err != nil {
		return nil, os.NewSyscallError("sendmsg", err)
	}
	defer shutDownAfter(ctx, conn)()
	fds, err := receiveDescriptors(conn)
	if err == nil && bsdSockets {
		_ = uninterrupted(func() error { return unix.Sendmsg(conn, []byte{0}, nil, nil, unix.MSG_NOSIGNAL) }) // an offer that has gone needs no receipt
	}
	return fds, err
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
	return fd, nameLimit(os.NewSyscallError("socket", err))
}

func uninterrupted(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}
