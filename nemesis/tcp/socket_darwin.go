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

// silent has nothing to add to what the kernel reports as an error.
func silent(int) bool { return false }
