// Package mpi is MPI for Go, in pure Go. A job is several processes, its ranks,
// that run side by side and send each other slices.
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
// Start four ranks with "mpirun -n 4 ./program". On its own, the program is a job
// of one rank.
//
// The communicator comes first, and the destination before the source, as in
// copy. A slice carries its own length and type. Each call's comment names its
// counterpart in MPI; where the comment is silent, the call means what the MPI 4.1
// standard says of that.
//
// # Starting and ending
//
// [Run] joins the job, calls a function with the communicator of all ranks (the
// world), and leaves the job. If the function fails on one rank, the whole job ends.
// [Init] and [Finalize] are the same steps one by one. [Comm.Rank] and [Comm.Size]
// say where a rank stands.
//
// # Messages
//
// [Send] sends a slice to one rank, with a tag. [Recv] receives by sender and tag,
// or with [AnySource] and [AnyTag]. Of one sender's messages that match a receive,
// it gets the first. [Sendrecv] sends and receives at once. [Ssend] always waits
// for its receive, and [Bsend] never does. [Comm.Probe] looks at a message without
// receiving it.
//
// # The forms of a call
//
// Many sends, receives and collectives have other forms, named by one pattern:
//
//   - I at the start, as in [Isend] and [Iallreduce], starts the operation and returns
//     a [Request]. Finish it with [Request.Wait], [WaitAll] or [WaitAny].
//   - Value, as in [SendValue] and [AllreduceValue], takes one value in place of a slice.
//   - Append, as in [RecvAppend] and [AllgatherAppend], grows the destination, so the
//     receiver need not know the length.
//   - View, as in [SendView] and [AlltoallView], takes a [View]: elements that need not
//     be next to each other, such as a column of a matrix.
//   - v, as in [Gatherv], takes a count for each rank.
//
// # Collectives
//
// Every rank of a communicator makes the same collective calls, in the same order.
//
//   - [Comm.Barrier] waits for all ranks.
//   - [Bcast] and [Scatter] send from one rank, the root, and [Gather] sends to it.
//   - [Allgather] and [Alltoall] send from every rank to every rank.
//   - [Reduce], [Allreduce], [ReduceScatter], [Scan] and [Exscan] combine the ranks'
//     data with an [Op], such as [Sum] or [Max].
//   - [Exchange] and [Shuffle] deliver data to ranks that do not know who will send.
//   - [Comm.Agree] turns one rank's error into an error on every rank.
//
// # Communicators
//
// A [Comm] is a group of ranks whose messages are kept apart from all others. Make
// one from the world with [Comm.Dup], [Comm.Split], [Comm.SplitHost] or [Comm.Subset].
// [Comm.Cart] arranges ranks on a grid, and [Block] divides an array among them.
//
// # Repeated exchanges
//
// [Comm.Halo] sets up an exchange with a rank's neighbours once, and
// [Persistent.Start] runs it at each step. [SendInit] and [RecvInit] do the same
// for a single message.
//
// # Large messages
//
// [Alloc] returns a slice in memory that the ranks of a host share, which makes large
// messages between them faster. [Give] and [Take] hand such a slice to another rank
// of the host with no copy at all, and [Release] frees it.
//
// # Errors and stopping
//
// Test an error with [errors.Is], against [ErrArg] and the values listed with it.
// [Comm.WithContext] puts a deadline on calls, or lets them be cancelled.
// [RunContext] gives the ranks a context that ends at Ctrl-C, so that they can save
// their work. A call that needs a particular rank, which has gone on to Finalize,
// returns [ErrClosed] and does not hang; a receive from [AnySource] keeps waiting.
//
// # Element types
//
// An element type holds no pointers, strings, slices, maps, channels, functions
// or interfaces.
//
// Sender and receiver need not use one type, but must agree in their kinds: the
// sequence of basic types that the message consists of. So [][3]float64 matches
// []float64, and []float32 gives [ErrTypeMismatch]. A named type counts as its
// underlying type, int as int64, and uint as uint64. A struct's padding travels with
// it, as a kind of its own. A type made only of bytes, on either side, matches
// anything. A message that ends inside one of the receiver's elements is a mismatch.
//
// # Goroutines
//
// Every call is safe from any number of goroutines. The program must still start the
// collectives of one communicator in the same order on every rank; a goroutine that
// cannot keep to that order needs its own [Comm.Dup]. A started operation completes
// even while its rank computes and never calls this package.
//
// # Other packages
//
//   - [github.com/nempi/nempi/mpi/mpigob] sends strings, maps and other values with pointers.
//   - [github.com/nempi/nempi/mpi/rma] reads and writes another rank's memory.
//   - [github.com/nempi/nempi/mpi/am] runs handlers on other ranks.
//   - [github.com/nempi/nempi/mpi/mpio] reads and writes one file from all ranks.
//   - [github.com/nempi/nempi/mpi/mpitls] encrypts messages between hosts.
//   - [github.com/nempi/nempi/mpi/mpitest] runs ranks under go test.
//   - [github.com/nempi/nempi/datatype] describes the layouts that [Typed] takes.
package mpi
