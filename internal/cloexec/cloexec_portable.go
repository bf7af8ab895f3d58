//go:build !linux || portable

package cloexec

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// unforked marks the descriptors that open returns before Go can start a child.
// open must not block, since no child starts meanwhile.
func unforked(open func() ([]int, error)) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := open()
	for i := 0; err == nil && i < len(fds); i++ {
		unix.CloseOnExec(fds[i])
	}
	return err
}

// awaitReadable waits as a read of fd would.
func awaitReadable(fd int) error {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	if err == nil && flags&unix.O_NONBLOCK == 0 {
		_, err = unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, -1)
	}
	return err
}

// Socket returns a stream socket of the given family.
func Socket(family int) (fd int, err error) {
	err = unforked(func() ([]int, error) {
		fd, err = unix.Socket(family, unix.SOCK_STREAM, 0)
		return []int{fd}, err
	})
	return fd, err
}

// Accept is accept(2).
func Accept(listener int) (fd int, from unix.Sockaddr, err error) {
	if err := awaitReadable(listener); err != nil {
		return -1, nil, err
	}
	err = unforked(func() ([]int, error) {
		fd, from, err = unix.Accept(listener)
		return []int{fd}, err
	})
	return fd, from, err
}

// Pipe is pipe(2).
func Pipe() (fds [2]int, err error) {
	err = unforked(func() ([]int, error) { return fds[:], unix.Pipe(fds[:]) })
	return fds, err
}

// SocketPair returns two Unix stream sockets that are connected to each other.
func SocketPair() (fds [2]int, err error) {
	err = unforked(func() ([]int, error) {
		fds, err = unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
		return fds[:], err
	})
	return fds, err
}

// Receive reads one byte from a Unix socket, and returns the descriptors that came with it.
func Receive(conn int) (fds []int, err error) {
	if err := awaitReadable(conn); err != nil {
		return nil, err
	}
	err = unforked(func() ([]int, error) {
		fds, err = receive(conn, 0)
		return fds, err
	})
	return fds, err
}
