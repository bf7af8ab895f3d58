package tcp

import (
	"net"
	"net/netip"
)

func localAddresses() ([]local, error) {
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var found []local
	for _, i := range interfaces {
		addresses, err := i.Addrs()
		if err != nil {
			return nil, err
		}
		for _, a := range addresses {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil && i.Flags&net.FlagUp != 0 {
				found = append(found, local{i.Name, prefix})
			}
		}
	}
	return found, nil
}
