package netif

import (
	"encoding/binary"
	"net/netip"
	"syscall"

	"golang.org/x/sys/unix"
)

// List returns the addresses of the interfaces that are up. It asks netlink, since package net would link the C library.
func List() ([]Address, error) {
	names := map[uint32]string{} // of the interfaces that are up
	err := dump(unix.RTM_GETLINK, unix.RTM_NEWLINK, func(head []byte, attributes map[uint16][]byte) {
		if index, flags := binary.NativeEndian.Uint32(head[4:]), binary.NativeEndian.Uint32(head[8:]); flags&unix.IFF_UP != 0 {
			names[index] = unix.ByteSliceToString(attributes[unix.IFLA_IFNAME])
		}
	})
	if err != nil {
		return nil, err
	}
	var found []Address
	err = dump(unix.RTM_GETADDR, unix.RTM_NEWADDR, func(head []byte, attributes map[uint16][]byte) {
		bits, flags, name := int(head[1]), head[2], names[binary.NativeEndian.Uint32(head[4:])]
		raw, ok := attributes[unix.IFA_LOCAL] // on a point-to-point link IFA_ADDRESS is the far end
		if !ok {
			raw = attributes[unix.IFA_ADDRESS]
		}
		if a, ok := netip.AddrFromSlice(raw); ok && name != "" && flags&(unix.IFA_F_TENTATIVE|unix.IFA_F_DADFAILED) == 0 {
			found = append(found, Address{name, netip.PrefixFrom(a, bits)})
		}
	})
	return found, err
}

func dump(request int, reply uint16, each func(head []byte, attributes map[uint16][]byte)) error {
	table, err := syscall.NetlinkRIB(request, unix.AF_UNSPEC)
	if err != nil {
		return err
	}
	messages, err := syscall.ParseNetlinkMessage(table)
	if err != nil {
		return err
	}
	for _, m := range messages {
		if m.Header.Type != reply {
			continue
		}
		list, err := syscall.ParseNetlinkRouteAttr(&m)
		if err != nil {
			return err
		}
		attributes := map[uint16][]byte{}
		for _, a := range list {
			attributes[a.Attr.Type] = a.Value
		}
		each(m.Data, attributes)
	}
	return nil
}
