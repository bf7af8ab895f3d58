//go:build !linux || portable || race

package tcp

import "golang.org/x/sys/unix"

// These calls also show the race detector that a read follows the write that it
// returns.

// transmit writes a and then b, and returns how many bytes the kernel took.
func transmit(fd int, a, b []byte) (int, error) { return transfer(unix.Write, fd, a, b) }

// receive fills a and then b, and returns how many bytes there were.
func receive(fd int, a, b []byte) (int, error) { return transfer(unix.Read, fd, a, b) }

func transfer(call func(int, []byte) (int, error), fd int, a, b []byte) (int, error) {
	if len(a) == 0 {
		return call(fd, b)
	}
	n, err := call(fd, a)
	if n == len(a) && len(b) > 0 {
		if more, err := call(fd, b); err == nil { // else the next call meets the error
			n += more
		}
	}
	return n, err
}
