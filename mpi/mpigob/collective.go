package mpigob

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"

	"github.com/nempi/nempi/mpi"
)

// In a collective each value travels as a part, whose first byte says what
// follows. A rank with no value to give still takes its turn, with an excuse,
// so that no other is left waiting.
const (
	partValue  byte = iota // a gob stream
	partExcuse             // the text of an error
)

// Bcast returns the root's v on every rank (MPI_Bcast of a serialised value).
// Elsewhere v is ignored. If the root cannot encode it, every rank gets [mpi.ErrArg].
func Bcast[T any](c *mpi.Comm, v T, root int) (T, error) {
	var part []byte
	if isRoot(c, root) {
		part, _ = pack(&v, root) // the root reads its own excuse below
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
	part, refusal := pack(&v, rankIn(c))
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
	part, _ := pack(&v, rankIn(c)) // each rank reads its own excuse below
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
		parts, lengths, refusal = packAll(values, c.Size(), root)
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

// rankIn leaves a nil communicator for package mpi to refuse.
func rankIn(c *mpi.Comm) int {
	if c == nil {
		return mpi.Undefined
	}
	return c.Rank()
}

func isRoot(c *mpi.Comm, root int) bool { return root >= 0 && rankIn(c) == root }

func failed(call string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("mpigob: %s: %w", call, err)
}

// pack returns a part even when it fails.
func pack[T any](v *T, rank int) ([]byte, error) {
	part, err := encode([]byte{partValue}, v)
	if err != nil {
		return excuse(fmt.Errorf("rank %d cannot encode %v: %w", rank, reflect.TypeFor[T](), err))
	}
	return part, nil
}

func excuse(cause error) ([]byte, error) {
	return append([]byte{partExcuse}, cause.Error()...), fmt.Errorf("%w: %w", mpi.ErrArg, cause)
}

// packAll returns a part for each rank, and the first refusal among them.
func packAll[T any](values []T, size, root int) (parts []byte, lengths []int, refusal error) {
	for rank := range size {
		var part []byte
		var err error
		if len(values) == size {
			part, err = pack(&values[rank], root)
		} else {
			part, err = excuse(fmt.Errorf("root %d has %d values for %d ranks", root, len(values), size))
		}
		if err != nil && refusal == nil {
			refusal = fmt.Errorf("for rank %d: %w", rank, err)
		}
		parts, lengths = append(parts, part...), append(lengths, len(part))
	}
	return parts, lengths, refusal
}

func unpack[T any](part []byte, from int) (T, error) {
	var v, zero T
	var err error
	switch {
	case len(part) == 0 || part[0] > partExcuse:
		err = errors.New("it did not call mpigob")
	case part[0] == partExcuse:
		return zero, fmt.Errorf("%w: %s", mpi.ErrArg, part[1:])
	default:
		err = decode(&v, part[1:])
	}
	if err != nil {
		return zero, fmt.Errorf("%w: cannot decode rank %d's value as %v: %w", mpi.ErrTypeMismatch, from, reflect.TypeFor[T](), err)
	}
	return v, nil
}

func unpackAll[T any](parts []byte, lengths []int) ([]T, error) {
	values := make([]T, len(lengths))
	for rank, n := range lengths {
		var err error
		if values[rank], err = unpack[T](parts[:n], rank); err != nil {
			return nil, err
		}
		parts = parts[n:]
	}
	return values, nil
}
