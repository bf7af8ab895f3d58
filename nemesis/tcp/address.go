package tcp

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/nempi/nempi/internal/errs"
)

// maxAddresses is how many of the longest addresses fit in a launcher's value.
const maxAddresses = 18

// A local is one address of an interface of this host that is up.
type local struct {
	name   string
	prefix netip.Prefix
}

// offered returns the addresses that peers are told to try: those of the named
// interface or subnet, or else all that another host might reach.
func offered(locals []local, iface string) ([]netip.Addr, error) {
	subnet, _ := netip.ParsePrefix(iface) // a name gives one that contains nothing
	var chosen, loopback []netip.Addr
	var choices []string
	for _, l := range locals {
		a := l.prefix.Addr()
		if a.Is6() && a.IsLinkLocalUnicast() { // it means nothing without the caller's own zone
			continue
		}
		choices = append(choices, fmt.Sprintf("%s (%v)", l.name, l.prefix))
		switch {
		case iface == "" && a.IsLoopback():
			loopback = append(loopback, a)
		case iface == "" || iface == l.name || subnet.Contains(a):
			chosen = append(chosen, a)
		}
	}
	if len(chosen) == 0 {
		chosen = loopback
	}
	switch {
	case len(choices) == 0:
		return nil, errs.New(errs.Arg, "the job needs TCP, and this host has no interface that is up and has an address")
	case len(chosen) == 0:
		return nil, errs.New(errs.Arg, "NEMPI_IFACE is %q, which is no interface or subnet that is up and has an address here; there are %s",
			iface, strings.Join(choices, ", "))
	}
	return chosen[:min(len(chosen), maxAddresses)], nil
}

// candidates returns the addresses on a card, the likeliest first: those on a
// subnet of this host, then the rest, and last those that this host has too. Such
// an address is usually a container bridge, and leads back here.
func candidates(card string, locals []local) ([]netip.AddrPort, error) {
	var all []netip.AddrPort
	for word := range strings.SplitSeq(card, ",") {
		a, err := netip.ParseAddrPort(word)
		if err != nil {
			return nil, err
		}
		all = append(all, a)
	}
	distance := func(a netip.AddrPort) int {
		switch {
		case slices.ContainsFunc(locals, func(l local) bool { return l.prefix.Addr() == a.Addr() }):
			return 2
		case slices.ContainsFunc(locals, func(l local) bool { return l.prefix.Contains(a.Addr()) }):
			return 0
		}
		return 1
	}
	slices.SortStableFunc(all, func(a, b netip.AddrPort) int { return cmp.Compare(distance(a), distance(b)) })
	return all, nil
}
