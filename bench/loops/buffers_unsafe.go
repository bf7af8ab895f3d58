package main

import (
	"os"
	"sync/atomic"
	"syscall"
	"unsafe"
)

// fromPageStart requires that b hold the start of a page.
func fromPageStart(b []byte) []byte {
	return b[-uintptr(unsafe.Pointer(&b[0]))%page:]
}

// doubles requires that b start on a multiple of 8.
func doubles(b []byte) []float64 {
	return unsafe.Slice((*float64)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/8)
}

// mapWord shares a file's first word with all who map it. It requires that the file hold a page.
func mapWord(name string) (*atomic.Int64, error) {
	file, err := os.OpenFile(name, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	mem, err := syscall.Mmap(int(file.Fd()), 0, page, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	return (*atomic.Int64)(unsafe.Pointer(&mem[0])), file.Close()
}
