// Package netif lists this host's network addresses, and chooses those at which
// other hosts are to call it.
package netif

import "net/netip"

// An Address is one address of an interface that is up.
type Address struct {
	Interface string
	Prefix    netip.Prefix
}

// Usable reports whether a caller can be given the address. An IPv6 link-local
// one means nothing without the caller's own zone.
func (a Address) Usable() bool {
	return !a.Prefix.Addr().Is6() || !a.Prefix.Addr().IsLinkLocalUnicast()
}

// Choose returns the usable addresses of the interface or subnet that iface names. If iface
// is empty, it returns all that another host might reach, or failing those the loopback ones.
func Choose(all []Address, iface string) []netip.Addr {
	subnet, _ := netip.ParsePrefix(iface) // a name gives one that contains nothing
	var chosen, loopback []netip.Addr
	for _, own := range all {
		switch a := own.Prefix.Addr(); {
		case !own.Usable():
		case iface == "" && a.IsLoopback():
			loopback = append(loopback, a)
		case iface == "" || iface == own.Interface || subnet.Contains(a):
			chosen = append(chosen, a)
		}
	}
	if len(chosen) == 0 {
		return loopback
	}
	return chosen
}
