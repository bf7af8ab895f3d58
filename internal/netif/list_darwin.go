package netif

import (
	"net"
	"net/netip"
)

// List returns the addresses of the interfaces that are up.
func List() ([]Address, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var found []Address
	for _, i := range interfaces {
		addresses, err := i.Addrs()
		if err != nil {
			return nil, err
		}
		for _, a := range addresses {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil && i.Flags&net.FlagUp != 0 {
				found = append(found, Address{i.Name, prefix})
			}
		}
	}
	return found, nil
}
