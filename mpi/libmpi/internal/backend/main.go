//go:build libmpi && libmpi_backend

// Backend is libnempi.so: the Go half of the library, which libmpi.so.12 loads.
package main

import (
	_ "github.com/nempi/nempi/mpi/libmpi"
	_ "github.com/nempi/nempi/mpi/mpitls" // a C program cannot import it for itself
)

func main() {}
