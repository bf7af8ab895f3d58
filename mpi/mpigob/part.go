package mpigob

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/nempi/nempi/mpi"
)

// In a collective each value travels as a part, whose first byte is its kind. A
// rank with no value to give still takes its turn, so that no other is left
// waiting: it sends an error part, which holds the text of its error.
type partKind byte

const (
	partValue       partKind = iota // a gob stream
	partRefused                     // the value could not be encoded
	partUndecodable                 // in a reduction, an operand could not be decoded
	partLost                        // in a reduction, an operand could not be received
)

// partErrors are the errors that those kinds stand for.
var partErrors = map[partKind]error{partRefused: mpi.ErrArg, partUndecodable: mpi.ErrTypeMismatch, partLost: mpi.ErrAborted}

// pack returns a part even when it fails.
func pack[T any](v *T, rank int) ([]byte, error) {
	part, err := encode([]byte{byte(partValue)}, v)
	if err != nil {
		return errorPart(partRefused, fmt.Errorf("rank %d cannot encode %v: %w", rank, reflect.TypeFor[T](), err))
	}
	return part, nil
}

// errorPart returns a part of that kind, and the error that its receiver will get.
func errorPart(kind partKind, cause error) ([]byte, error) {
	return append([]byte{byte(kind)}, cause.Error()...), fmt.Errorf("%w: %w", partErrors[kind], cause)
}

// packAll returns a part for each rank, and the first refusal among them.
// role is what an error calls this rank.
func packAll[T any](values []T, c *mpi.Comm, role string) (parts []byte, lengths []int, refusal error) {
	size := c.Size()
	for rank := range size {
		var part []byte
		var err error
		if len(values) == size {
			part, err = pack(&values[rank], c.Rank())
		} else {
			part, err = errorPart(partRefused, fmt.Errorf("%s %d has %d values for %d ranks", role, c.Rank(), len(values), size))
		}
		if err != nil && refusal == nil {
			refusal = fmt.Errorf("for rank %d: %w", rank, err)
		}
		parts, lengths = append(parts, part...), append(lengths, len(part))
	}
	return parts, lengths, refusal
}

func isErrorPart(part []byte) bool { return len(part) > 0 && partErrors[partKind(part[0])] != nil }

// unpack returns the value in a part that a rank has packed.
func unpack[T any](part []byte, from int) (v T, err error) {
	if isErrorPart(part) {
		return v, fmt.Errorf("%w: %s", partErrors[partKind(part[0])], part[1:])
	}
	if v, err = decodePart[T](part, from); err != nil {
		return v, fmt.Errorf("%w: %w", mpi.ErrTypeMismatch, err)
	}
	return v, nil
}

// decodePart is unpack for a part that is not an error part. Its error gives only the cause.
func decodePart[T any](part []byte, from int) (T, error) {
	var v, zero T
	err := errForeign
	if len(part) > 0 && partKind(part[0]) == partValue {
		err = decode(&v, part[1:])
	}
	if err != nil {
		return zero, fmt.Errorf("cannot decode rank %d's value as %v: %w", from, reflect.TypeFor[T](), err)
	}
	return v, nil
}

var errForeign = errors.New("it did not call mpigob")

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
