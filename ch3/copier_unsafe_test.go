package ch3

import "unsafe"

// heapCopier is an lmt.Copier within this process, whose accesses the race
// detector sees. It asks the function before each piece of a message, but not
// before a nonce.
type heapCopier func(write bool) error

// at reads the address as a pointer, since the pointer checker refuses to convert one.
func at(address uint64, n int) []byte {
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), n)
}

func (c heapCopier) move(write bool, dst, src []byte) error {
	const longestNonce = 64
	if len(dst) > longestNonce {
		if err := c(write); err != nil {
			return err
		}
	}
	copy(dst, src)
	return nil
}

func (c heapCopier) Read(_ int, dst []byte, remote uint64) error {
	return c.move(false, dst, at(remote, len(dst)))
}

func (c heapCopier) Write(_ int, remote uint64, src []byte) error {
	return c.move(true, at(remote, len(src)), src)
}
