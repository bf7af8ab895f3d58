package shmseg

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/nosignal"
)

// The sockets that carried the segment stay open as lifelines, which the kernel
// cuts when a process ends, in whatever pid namespace. The offering rank passes its
// end of each on to the next caller, so the host's ranks form a chain and none
// holds more than two. Each end says its rank, and at last one byte of goodbye.

// WatchNeighbours has lost called, on a goroutine of its own, if a rank next to
// this one in the chain ends before its Part. The error reads on from "rank N ".
func (s *Segment) WatchNeighbours(rank int, lost func(error)) {
	for _, line := range s.lifelines {
		_, _ = nosignal.Socket{File: line}.Write(binary.LittleEndian.AppendUint32(nil, uint32(rank))) // the read meets any error
		go func() {
			var said [5]byte
			switch n, _ := io.ReadFull(line, said[:]); {
			case n == len(said) || s.parted.Load():
			case n == len(said)-1:
				lost(fmt.Errorf("lost rank %d of its host, which ended without calling Finalize", binary.LittleEndian.Uint32(said[:])))
			default:
				lost(fmt.Errorf("lost a rank of its host during start-up"))
			}
		}()
	}
}

// Part tells the neighbours that this rank may now end, and stops watching them.
func (s *Segment) Part() {
	s.parted.Store(true)
	for _, line := range s.lifelines {
		_, _ = nosignal.Socket{File: line}.Write([]byte{0}) // a neighbour that has gone needs no telling
		_ = line.Close()
	}
}

// holdLifeline takes over a connected socket.
func (s *Segment) holdLifeline(fd int) {
	_ = unix.SetNonblock(fd, true) // failing that, its reader holds a thread
	s.lifelines = append(s.lifelines, os.NewFile(uintptr(fd), "lifeline"))
}
