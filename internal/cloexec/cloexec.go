// Package cloexec makes descriptors that no child process inherits, even one
// that another goroutine is starting at that moment.
package cloexec

import "golang.org/x/sys/unix"

// maxReceived is the most descriptors that one message may bring.
const maxReceived = 2

// receive reads one byte from conn, and returns the descriptors that came with it.
func receive(conn, flags int) ([]int, error) {
	control := make([]byte, unix.CmsgSpace(4*maxReceived))
	_, length, _, _, err := unix.Recvmsg(conn, make([]byte, 1), control, flags)
	if err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control[:length])
	if err != nil || len(messages) == 0 {
		return nil, err
	}
	return unix.ParseUnixRights(&messages[0])
}
