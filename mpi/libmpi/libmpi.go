//go:build libmpi

// Package libmpi gives C, Fortran and Python code the MPI of this library, with
// MPICH's ABI. It needs the build tag libmpi, a C compiler, and MPICH's mpi.h.
//
// The script mpi/libmpi/build makes libmpi.so.12 of it, for ranks that are not Go
// programs. A Go program that imports it has the MPI_ functions linked in, and
// hands its C code a communicator by [Handle].
package libmpi

// Each chapter of the standard has a Go file, and its functions' C definitions are
// in the C files (see front.h). They call the Go functions named nempi_ and the
// standard's name. One of those often serves several calls, and then an argument that
// a call does not have is absent: see ints.

// #cgo amd64 CFLAGS: -I/usr/include/x86_64-linux-gnu/mpich
// #cgo arm64 CFLAGS: -I/usr/include/aarch64-linux-gnu/mpich
// #cgo LDFLAGS: -Wl,--export-dynamic
// #include "backend.h"
import "C"

import (
	"sync"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/core"
)

// handed holds the communicators that Handle has been given.
var handed struct {
	sync.Mutex
	comms   map[*core.Comm]*comm
	sweepAt int // how many there may be before the freed ones are dropped
}

// Handle returns c as an MPI_Comm, for C code that is linked into this program. It
// returns the same one each time, and MPI_COMM_NULL for nil. The handle is not bound to c's context.
//
// The first call takes the place of MPI_Init, so it must come before C uses MPI,
// and makes c's world MPI_COMM_WORLD. Go still ends the job: MPI_Finalize then ends only C's use of it.
func Handle(c *mpi.Comm) int32 {
	if !(*core.Comm)(c).Exists() {
		return C.MPI_COMM_NULL
	}
	unbound := (*core.Comm)(c).Unbound()
	adopt(unbound.World())
	if unbound == process.world.core() {
		return C.MPI_COMM_WORLD
	}
	handed.Lock()
	defer handed.Unlock()
	if len(handed.comms) >= handed.sweepAt {
		dropFreed()
	}
	known := handed.comms[unbound]
	if known == nil {
		known = process.world.child((*mpi.Comm)(unbound))
		known.register()
		handed.comms[unbound] = known
	}
	return int32(known.handle)
}

// dropFreed takes back the handles of the communicators that have been freed.
func dropFreed() {
	live := map[*core.Comm]*comm{}
	for key, c := range handed.comms {
		if key.Err() == nil {
			live[key] = c
		} else if comms.find(c.handle) != nil {
			c.unregister()
		}
	}
	handed.comms, handed.sweepAt = live, 2*len(live)+1
}
