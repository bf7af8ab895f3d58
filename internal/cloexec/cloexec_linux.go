//go:build !portable

package cloexec

import "golang.org/x/sys/unix"

// Socket returns a stream socket of the given family.
func Socket(family int) (int, error) {
	return unix.Socket(family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
}

// Accept is accept(2).
func Accept(listener int) (int, unix.Sockaddr, error) {
	return unix.Accept4(listener, unix.SOCK_CLOEXEC)
}

// Pipe is pipe(2).
func Pipe() (fds [2]int, err error) {
	err = unix.Pipe2(fds[:], unix.O_CLOEXEC)
	return fds, err
}

// SocketPair returns two Unix stream sockets that are connected to each other.
func SocketPair() ([2]int, error) {
	return unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
}

// Receive reads one byte from a Unix socket, and returns the descriptors that came with it.
func Receive(conn int) ([]int, error) { return receive(conn, unix.MSG_CMSG_CLOEXEC) }
