package tlsnet

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/nempi/nempi/internal/door"
	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/internal/jobtls"
	"github.com/nempi/nempi/internal/join"
)

// acceptPause follows a failed accept, which would fail again at once.
const acceptPause = 100 * time.Millisecond

func listen(address string) (net.Listener, error) {
	config := net.ListenConfig{KeepAliveConfig: keepAlive, Control: tune}
	config.SetMultipathTCP(false) // which would ignore the options
	return config.Listen(context.Background(), "tcp", address)
}

// Listen implements join.Network. A name stands for all of this host's addresses: it may
// not resolve here yet, or not to the address that the others see.
func (n *Network) Listen(ctx context.Context, admit func(join.Conn), reject func(peer string, why error)) error {
	if n.port == nil {
		host, port, _ := net.SplitHostPort(n.addresses[0])
		if _, err := netip.ParseAddr(host); err != nil {
			host = ""
		}
		var err error
		n.port, err = listen(net.JoinHostPort(host, port))
		if err != nil {
			return fmt.Errorf("node 0 cannot listen at %s: %w", n.addresses[0], explainListen(err))
		}
	}
	context.AfterFunc(ctx, func() { _ = n.port.Close() })
	go n.acceptAll(ctx, admit, reject)
	return nil
}

func explainListen(err error) error {
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return errors.New("the port is in use; another job, or another node 0, may have it")
	case errors.Is(err, syscall.EADDRNOTAVAIL):
		return errors.New("this host does not have that address; give -join a name, or make that host node 0")
	}
	return err
}

func (n *Network) acceptAll(ctx context.Context, admit func(join.Conn), reject func(string, error)) {
	d := door.New(join.MaxHandshakes)
	for ctx.Err() == nil {
		raw, err := n.port.Accept()
		if err != nil {
			if ctx.Err() == nil {
				reject("an unknown address", err)
				time.Sleep(acceptPause)
			}
			continue
		}
		d.Enter(raw)
		go func() {
			c := conn{tls.Server(raw, n.listener)}
			err := c.HandshakeContext(ctx)
			d.Leave(raw)
			if err == nil {
				admit(c)
				return
			}
			// Nodes that are given several addresses call them all, and keep the first to answer.
			if why := explainHandshake(err); ctx.Err() == nil && (n.addresses != nil || !errors.Is(why, errHungUp) && !errors.Is(why, errSlow)) {
				reject(c.Peer(), why)
			}
			_ = c.Close()
		}()
	}
}

var (
	errHungUp = errors.New("it hung up before it had proved the secret")
	errSlow   = errors.New("it did not prove the secret in time")
)

func explainHandshake(err error) error {
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	switch {
	// A node with another secret is first to find that out, and crypto/tls has no type for its alert.
	case errors.Is(err, jobtls.ErrStranger) || strings.HasSuffix(err.Error(), "bad certificate"):
		return fmt.Errorf("it has another %s", job.SecretVariable)
	case notTLS:
		return errors.New("it is not an mpirun")
	case errors.Is(err, os.ErrDeadlineExceeded):
		return errSlow
	case errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE):
		return errHungUp
	}
	return fmt.Errorf("it is not an mpirun: %.100q", err.Error()) // which may quote the caller
}
