// Package mpio reads and writes one file from all the ranks of a communicator (MPI-IO).
//
// A file holds the elements' bytes and nothing else, so numpy.fromfile and C's MPI-IO
// read it. Offsets are in bytes. The ranks must see one file system.
//
// Every call but [File.Size], [File.ReadAt] and [File.Discard] is collective. If it
// fails on one rank it fails on all, and [errors.Is] gives the same answers on each: for
// [io/fs.ErrNotExist], [io/fs.ErrPermission], [syscall.ENOSPC], [mpi.ErrArg] and their like.
//
// A created file appears at its path only in [File.Close]. So through any failure or
// crash the path holds the old file or the new one, whole.
//
// Every call is safe from any goroutine. A rank's collective calls on one file take
// turns, and the program must see to it that all ranks make them in one order.
package mpio
