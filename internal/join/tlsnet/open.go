package tlsnet

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"syscall"

	"github.com/nempi/nempi/internal/job"
	"github.com/nempi/nempi/internal/netif"
)

// maxAddresses keeps a host with hundreds of bridges from being tried at each.
const maxAddresses = 16

// Open returns the network of a node 0 that starts the others itself, and the addresses to give
// them. Its port is any that is free among the settings' Ports. Listen takes it over.
func Open(secret string, settings *job.Settings) (n *Network, addresses []string, err error) {
	if n, err = New(secret); err != nil {
		return nil, nil, err
	}
	own, err := ownAddresses(settings.Interface)
	if err != nil {
		return nil, nil, fmt.Errorf("listing the network interfaces: %w", err)
	}
	host := ""
	if len(own) == 1 {
		host = own[0].String()
	}
	for port := int(settings.Ports.Last); ; port-- { // ranks of this host need the rest
		n.port, err = listen(net.JoinHostPort(host, strconv.Itoa(port)))
		if !errors.Is(err, syscall.EADDRINUSE) || port == int(settings.Ports.First) {
			break
		}
	}
	if errors.Is(err, syscall.EADDRINUSE) && settings.Ports != (job.PortRange{}) {
		return nil, nil, fmt.Errorf("every port of NEMPI_PORTS=%v is in use", settings.Ports)
	} else if err != nil {
		return nil, nil, err
	}
	for _, a := range own {
		addresses = append(addresses, netip.AddrPortFrom(a, n.port.Addr().(*net.TCPAddr).AddrPort().Port()).String())
	}
	return n, addresses, nil
}

// ownAddresses returns those of the interface or subnet that iface names. This may be a login
// host that has no such thing, and then they are all that another host might reach.
func ownAddresses(iface string) ([]netip.Addr, error) {
	all, err := netif.List()
	if err != nil {
		return nil, err
	}
	chosen := netif.Choose(all, iface)
	if len(chosen) == 0 {
		chosen = netif.Choose(all, "")
	}
	if len(chosen) == 0 {
		return nil, errors.New("none is up and has an address")
	}
	return chosen[:min(len(chosen), maxAddresses)], nil
}
