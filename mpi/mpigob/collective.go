package mpigob

import (
	"cmp"
	"fmt"

	"github.com/nempi/nempi/mpi"
)

// Bcast returns the root's v on every rank (MPI_Bcast of a serialised value).
// Elsewhere v is ignored. If the root cannot encode it, every rank gets [mpi.ErrArg].
func Bcast[T any](c *mpi.Comm, v T, root int) (T, error) {
	var part []byte
	if isRoot(c, root) {
		part, _ = pack(&v, root) // the root reads its own error part below
	}
	var got T
	part, err := mpi.BcastAppend(c, nil, part, root)
	if err == nil {
		got, err = unpack[T](part, root)
	}
	return got, failed("Bcast", err)
}

// Gather returns every rank's v on the root, in rank order, and nil elsewhere
// (MPI_Gatherv of serialised values). A rank that cannot encode its value gets
// [mpi.ErrArg], and so does the root.
func Gather[T any](c *mpi.Comm, v T, root int) ([]T, error) {
	part, refusal := pack(&v, c.Rank())
	parts, lengths, err := mpi.GatherAppend(c, nil, part, root)
	if err != nil || !isRoot(c, root) {
		return nil, failed("Gather", cmp.Or(err, refusal))
	}
	values, err := unpackAll[T](parts, lengths)
	return values, failed("Gather", err)
}

// Allgather returns every rank's v, in rank order (MPI_Allgatherv of serialised
// values). If one rank cannot encode its value, every rank gets [mpi.ErrArg].
func Allgather[T any](c *mpi.Comm, v T) ([]T, error) {
	part, _ := pack(&v, c.Rank()) // each rank reads its own error part below
	var values []T
	parts, lengths, err := mpi.AllgatherAppend(c, nil, part)
	if err == nil {
		values, err = unpackAll[T](parts, lengths)
	}
	return values, failed("Allgather", err)
}

// Scatter returns the root's values[r] on rank r (MPI_Scatterv of serialised
// values). Elsewhere values is ignored. A value that cannot be encoded gives
// [mpi.ErrArg] on the root and on the rank that it was for. If there is not one
// value for each rank, every rank gets that error.
func Scatter[T any](c *mpi.Comm, values []T, root int) (T, error) {
	var (
		got     T
		parts   []byte
		lengths []int
		refusal error
		length  [1]int
	)
	if isRoot(c, root) {
		parts, lengths, refusal = packAll(values, c, "root")
	}
	if err := mpi.Scatter(c, length[:], lengths, root); err != nil {
		return got, failed("Scatter", err)
	}
	part := make([]byte, length[0])
	err := cmp.Or(mpi.Scatterv(c, part, parts, lengths, root), refusal)
	if err == nil {
		got, err = unpack[T](part, root)
	}
	return got, failed("Scatter", err)
}

// Alltoall sends out[r] to rank r, and returns what each rank had for this one,
// in rank order (MPI_Alltoallv of serialised values). A value that cannot be
// encoded gives [mpi.ErrArg] on its rank and on the rank that it was for. If a
// rank does not have one value for each rank, every rank gets that error.
func Alltoall[T any](c *mpi.Comm, out []T) ([]T, error) {
	going, lengths, refusal := packAll(out, c, "rank")
	parts, lengths, err := mpi.AlltoallAppend(c, nil, going, lengths)
	if err = cmp.Or(err, refusal); err != nil {
		return nil, failed("Alltoall", err)
	}
	values, err := unpackAll[T](parts, lengths)
	return values, failed("Alltoall", err)
}

func isRoot(c *mpi.Comm, root int) bool { return root >= 0 && c.Rank() == root }

func failed(call string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("mpigob: %s: %w", call, err)
}
