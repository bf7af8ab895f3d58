// Package mpio reads and writes one file from all the ranks of a communicator (MPI-IO).
//
// To write, call [Create], then [File.WriteBox] for each rank's part of an array or
// [File.WriteOrdered] for parts that follow each other, and then [File.Close]. To read,
// call [Open], and then [File.ReadBox] or [File.ReadAt]. Defer [File.Discard], which
// cleans up after an error.
//
// A file holds the elements' bytes and nothing else, so numpy.fromfile and C's MPI-IO
// read it. Offsets are in bytes. The ranks must see one file system.
//
// A created file appears at its path only in Close. So after any failure or crash the
// path holds the old file or the new one, whole.
//
// Every call but [File.Size], ReadAt and Discard is collective. If it fails on one rank
// it fails on all, and [errors.Is] gives the same answers on each: for
// [io/fs.ErrNotExist], [io/fs.ErrPermission], [syscall.ENOSPC], [mpi.ErrArg] and their
// like.
//
// Every call is safe from any goroutine. A rank runs its collective calls on a file one
// at a time, and the program must see to it that all ranks make them in the same order.
package mpio
