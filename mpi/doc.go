// Package mpi is MPI for Go, in pure Go.
//
//	func main() {
//		mpi.Run(func(world *mpi.Comm) error {
//			sum, err := mpi.AllreduceValue(world, world.Rank(), mpi.Sum)
//			if err != nil {
//				return err
//			}
//			fmt.Println(world.Rank(), "of", world.Size(), "sees", sum)
//			return nil
//		})
//	}
//
// The communicator comes first, and the destination before the source, as in
// copy. A slice carries its own length and type. Where this documentation is
// silent, a call means what the MPI 4.1 standard says of its counterpart.
//
// # Types
//
// An element type holds no pointers, strings, slices, maps, channels, functions
// or interfaces; package mpigob carries those. Sender and receiver must agree in
// their sequence of basic kinds: [][3]float64 matches []float64, and []float32
// does not. A named type is its underlying kind, int is int64, and uint is
// uint64. A struct's padding travels with it, as a kind of its own. A type made
// only of uint8, on either side, matches anything. A message that ends inside
// an element is a mismatch.
//
// # Goroutines
//
// Every call is safe from any number of goroutines. The collectives on one
// communicator must be started in the same order on every rank. A started
// operation completes even while its rank computes and never calls the package.
//
// # Stopping
//
// [Comm.WithContext] lets a context end any call. With or without one, a wait that
// only a rank in Finalize could end gives [ErrClosed].
//
// This package checks arguments and picks types apart. A message then passes
// through ch3, and nemesis or lmt; docs/architecture.md follows it.
package mpi
