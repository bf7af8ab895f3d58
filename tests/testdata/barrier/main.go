// Command barrier is the least program that needs every rank.
package main

import "github.com/nempi/nempi/mpi"

func main() { mpi.Run((*mpi.Comm).Barrier) }
