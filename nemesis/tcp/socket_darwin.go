package tcp

import (
	"golang.org/x/sys/unix"
)

const (
	optionKeepIdle = unix.TCP_KEEPALIVE
	pollHangUp     = unix.POLLHUP
)

// boundHandshake has the kernel end a connection whose host does not answer.
func boundHandshake(fd int) error {
	return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_CONNECTIONTIMEOUT, int(patience.Seconds()))
}

// beginData has it do so when retransmissions go unanswered, too.
func beginData(fd int) error {
	return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_RXT_CONNDROPTIME, int(patience.Seconds()))
}

// unacknowledged reports whether the kernel holds bytes that the peer's host may not have.
func unacknowledged(fd int) bool {
	n, err := unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_NWRITE)
	return err == nil && n > 0
}

// silent has nothing to add to what the kernel reports as an error.
func silent(int) bool { return false }
