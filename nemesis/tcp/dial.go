package tcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/fdlimit"
)

const (
	// stagger is the start that each address has on the next. It is many round
	// trips of a cluster's network, so a good first choice is the only one tried.
	stagger = 100 * time.Millisecond

	// A listener that hangs up in mid-handshake may only have had too many callers, or have
	// timed out a caller that was stopped. It is called redials more times, redialPause apart.
	redials, redialPause = 40, 250 * time.Millisecond
)

// dial makes sure that the pair gets a connection, or reports why it cannot.
func (l *Link) dial(rank int) {
	if l.hasChosen(rank) {
		return
	}
	card, err := l.config.Card(rank)
	var addresses []netip.AddrPort
	if err == nil {
		addresses, err = candidates(card, l.config.Listener.locals)
	}
	if err == nil {
		err = l.race(rank, addresses)
	}
	if err != nil && !l.hasChosen(rank) {
		l.losePeer(rank, fmt.Errorf("cannot reach rank %d: %w", rank, err))
	}
}

// race tries the addresses until one of them leads to the rank.
func (l *Link) race(rank int, addresses []netip.AddrPort) (failures error) {
	ctx, cancel := context.WithCancel(l.stopping)
	defer cancel()
	results := make(chan error, len(addresses))
	var shortage error
	allRefused := true // one refusal says little: it may be this host's own bridge
	for started, failed := 0, 0; failed < len(addresses); {
		var next <-chan time.Time
		if started < len(addresses) {
			address := addresses[started]
			l.workers.Go(func() { results <- l.try(ctx, rank, address) })
			started, next = started+1, time.After(stagger)
		}
		select {
		case <-next:
		case err := <-results:
			failed++
			if err == nil {
				return nil
			} else if failures == nil {
				failures = err
			} else {
				failures = fmt.Errorf("%w; %w", failures, err)
			}
			allRefused = allRefused && Died(err)
			if fdlimit.Reached(err) {
				shortage = err
			}
		}
	}
	if shortage != nil { // the address that it could not try may be the right one
		return shortage
	}
	if !allRefused {
		return fmt.Errorf("%w; check the firewall, or set NEMPI_IFACE", failures)
	}
	return failures
}

func (l *Link) try(ctx context.Context, rank int, address netip.AddrPort) error {
	for tries := 0; ; tries++ {
		err := l.tryOnce(ctx, rank, address)
		if err == nil || l.hasChosen(rank) {
			return nil
		}
		if pathErr, ok := errors.AsType[*os.PathError](err); ok {
			err = pathErr.Err
		}
		hungUp := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE)
		if !hungUp || tries == redials || ctx.Err() != nil {
			return fmt.Errorf("at %v: %w", address, err)
		}
		if tries > 0 {
			l.pause(redialPause)
		}
	}
}

// tryOnce has no deadline of its own. The kernel gives up on a host that does not
// answer, and a host that does may hold a rank that is stopped for now.
func (l *Link) tryOnce(ctx context.Context, rank int, address netip.AddrPort) error {
	fd, err := newSocket(address.Addr())
	if err != nil {
		return err
	}
	if err = tune(fd); err == nil {
		err = unix.Connect(fd, toSockaddr(address))
	}
	if err != nil && !errors.Is(err, unix.EINPROGRESS) && !errors.Is(err, unix.EINTR) {
		_ = unix.Close(fd)
		return err
	}
	file := os.NewFile(uintptr(fd), "connection")
	defer closeWhen(l.stopping, file)()
	spare := context.AfterFunc(ctx, func() { _ = file.Close() })
	c := l.newCall(file, true)
	var proof []byte
	if err = connected(file); err == nil {
		proof, err = l.challenge(c, rank)
	}
	// Once it has the proof the peer may keep this one, so the race's end must not close it.
	if spared := spare(); err != nil || !spared {
		return errors.Join(err, ctx.Err())
	}
	defer l.beginFinishing(rank)()
	if _, err := c.exchange(proof, 1); err != nil {
		return err
	}
	return l.finishHandshake(c, rank, address, true)
}

// connected waits for the outcome of a connect.
func connected(file *os.File) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	closed := raw.Write(func(fd uintptr) bool {
		if err = pendingError(int(fd)); err != nil {
			return true
		}
		_, unconnected := unix.Getpeername(int(fd))
		return unconnected == nil
	})
	return errors.Join(closed, err)
}
