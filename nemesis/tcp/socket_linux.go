package tcp

import (
	"time"

	"golang.org/x/sys/unix"
)

const (
	optionKeepIdle = unix.TCP_KEEPIDLE
	pollHangUp     = unix.POLLRDHUP

	// optionMaxRTO is TCP_RTO_MAX_MS, which Linux has from 6.15.
	optionMaxRTO = 44

	// maxUnsent is how much the kernel may hold that it has not begun to send. By
	// default that is megabytes, which a small message would wait behind, and which
	// would leave the cache before their turn.
	maxUnsent = 128 << 10
)

// boundHandshake has the kernel end a connection whose host does not answer.
func boundHandshake(fd int) error {
	return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(patience.Milliseconds()))
}

// beginData lifts that bound, which would also end a connection whose reader is
// merely slow. silent takes over.
func beginData(fd int) error {
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent) // only speed depends on it
	if withinMachine(fd) {
		// There is no network to congest, and a default that paces, as BBR does, halves the speed.
		_ = unix.SetsockoptString(fd, unix.IPPROTO_TCP, unix.TCP_CONGESTION, "reno")
	}
	// Older kernels probe a full window ever more rarely, up to two minutes apart.
	// There it is the reader's keepalive that notices a cut in time.
	_ = unix.SetsockoptInt(fd, unix.IPPROTO_TCP, optionMaxRTO, 2*keepGap*1000)
	return unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, 0)
}

func withinMachine(fd int) bool {
	near, _ := unix.Getsockname(fd)
	far, err := unix.Getpeername(fd)
	return err == nil && fromSockaddr(near).Addr() == fromSockaddr(far).Addr()
}

// unacknowledged reports whether the kernel holds bytes that the peer's host may not have.
func unacknowledged(fd int) bool {
	n, err := unix.IoctlGetUint32(fd, unix.SIOCOUTQ)
	return err == nil && n > 0
}

// silent reports whether the peer's host has ignored repeated segments or probes
// for too long. Keepalive sees that only when nothing waits to be sent.
func silent(fd int) bool {
	var info unix.TCPInfo
	return readInfo(fd, &info) && unanswered(&info)
}

func unanswered(info *unix.TCPInfo) bool {
	const tries = 3 // fewer may be ordinary losses
	heard := time.Duration(min(info.Last_ack_recv, info.Last_data_recv)) * time.Millisecond
	return heard >= patience && max(info.Retransmits, info.Probes) >= tries
}
