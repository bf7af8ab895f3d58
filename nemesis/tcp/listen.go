package tcp

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/fdlimit"
	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/internal/netif"
)

const (
	// backlog asks for as many waiting connections as the kernel allows.
	backlog = 1 << 15

	// Two ranks that bind one port at the same instant may both be refused it, so
	// a range is searched so many times before it is taken to be used up.
	searches = 3
)

var errNoPort = errors.New("every port is in use")

// A Listener is the ports at which a rank can be called.
type Listener struct {
	files     []*os.File
	addresses []string
	locals    []netif.Address
}

// Listen opens a port for the rank at p, on the interface or subnet that its settings
// name. If they name none, that is every interface, or only loopback for a job on one machine.
func Listen(p *job.Place) (*Listener, error) {
	l := &Listener{}
	if err := l.listen(p); err != nil {
		l.Close()
		return nil, nameLimit(err)
	}
	return l, nil
}

func (l *Listener) listen(p *job.Place) (err error) {
	addresses := []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}
	if p.Settings.Interface != "" || p.MachineRanks < p.Size {
		l.locals, err = netif.List()
		if err != nil {
			return fmt.Errorf("listing the network interfaces: %w", err)
		}
		if addresses, err = advertised(l.locals, p.Settings.Interface); err != nil {
			return err
		}
	}
	ports := p.Settings.Ports
	for _, a := range addresses {
		switch failure := l.openWithin(a, ports, p.Rank); {
		case errors.Is(failure, errNoPort): // this may be the one address that peers can reach
			return fmt.Errorf("NEMPI_PORTS is %v, and on %v %w; it needs one for each rank of a host, in all the jobs that run at once", ports, a, failure)
		case fdlimit.Reached(failure):
			return fmt.Errorf("listening on %v: %w", a, failure)
		case failure != nil && ports != job.PortRange{}:
			err = fmt.Errorf("listening on %v, where NEMPI_PORTS is %v: %w", a, ports, failure)
		case failure != nil:
			err = fmt.Errorf("listening on %v: %w", a, failure)
		}
	}
	if len(l.files) == 0 {
		return err
	}
	return nil
}

// openWithin listens at a free port of the range. Each rank begins its search at
// another port, so that most take the first that they try.
func (l *Listener) openWithin(a netip.Addr, ports job.PortRange, rank int) error {
	if ports == (job.PortRange{}) {
		return l.open(netip.AddrPortFrom(a, 0))
	}
	for i := range searches * ports.Len() {
		port := ports.First + uint16((rank+i)%ports.Len())
		if err := l.open(netip.AddrPortFrom(a, port)); !errors.Is(err, unix.EADDRINUSE) {
			return err
		}
	}
	return errNoPort
}

func (l *Listener) open(address netip.AddrPort) error {
	fd, err := newSocket(address.Addr())
	if err != nil {
		return err
	}
	if address.Port() != 0 {
		err = allowReuse(fd)
	}
	if err == nil {
		err = unix.Bind(fd, toSockaddr(address))
	}
	if err == nil {
		err = unix.Listen(fd, backlog)
	}
	var bound unix.Sockaddr
	if err == nil {
		bound, err = unix.Getsockname(fd)
	}
	if err != nil {
		_ = unix.Close(fd)
		return err
	}
	l.files = append(l.files, os.NewFile(uintptr(fd), "listener"))
	l.addresses = append(l.addresses, netip.AddrPortFrom(address.Addr(), fromSockaddr(bound).Port()).String())
	return nil
}

// Card returns what a peer needs to call: one word of under 900 bytes.
func (l *Listener) Card() string { return strings.Join(l.addresses, ",") }

// Close closes the ports.
func (l *Listener) Close() {
	for _, file := range l.files {
		_ = file.Close()
	}
}
