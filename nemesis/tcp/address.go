package tcp

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/netif"
)

// maxAddresses is how many of the longest addresses fit in a launcher's value.
const maxAddresses = 18

// advertised returns the addresses that peers are told to try.
func advertised(locals []netif.Address, iface string) ([]netip.Addr, error) {
	if chosen := netif.Choose(locals, iface); len(chosen) > 0 {
		return chosen[:min(len(chosen), maxAddresses)], nil
	}
	var choices []string
	for _, l := range locals {
		if l.Usable() {
			choices = append(choices, fmt.Sprintf("%s (%v)", l.Interface, l.Prefix))
		}
	}
	if len(choices) == 0 {
		return nil, errs.New(errs.Arg, "the job needs TCP, and this host has no interface that is up and has an address")
	}
	return nil, errs.New(errs.Arg, "NEMPI_IFACE is %q, which is no interface or subnet that is up and has an address here; there are %s",
		iface, strings.Join(choices, ", "))
}

// candidates returns the addresses on a card, the likeliest first: those on a
// subnet of this host, then the rest, and last those that this host has too. Such
// an address is usually a container bridge, and leads back here.
func candidates(card string, locals []netif.Address) ([]netip.AddrPort, error) {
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
		case slices.ContainsFunc(locals, func(l netif.Address) bool { return l.Prefix.Addr() == a.Addr() }):
			return 2
		case slices.ContainsFunc(locals, func(l netif.Address) bool { return l.Prefix.Contains(a.Addr()) }):
			return 0
		}
		return 1
	}
	slices.SortStableFunc(all, func(a, b netip.AddrPort) int { return cmp.Compare(distance(a), distance(b)) })
	return all, nil
}
