// Package mpigob sends any Go value that [encoding/gob] carries: strings, maps, nested
// slices, pointers. Its calls are named after those of package mpi, which is faster for
// types without pointers.
//
// The rules of gob apply. Only exported fields travel, and they match by name. A
// concrete type inside an interface needs [gob.Register] on both ranks. If the sender's
// T is an interface type, the receiver's must be one too, and the other way round.
//
// Each value is encoded on its own, and travels as one ordinary message of bytes. So it
// keeps its order among other messages, and every call is safe from any number of
// goroutines.
//
// In a collective, what a rank gets is always a decoded copy, even of its own value, so
// all ranks see the same. A value that does not decode as a T gives
// [mpi.ErrTypeMismatch]. A failure to encode or decode leaves no rank waiting.
//
// On a communicator from [mpi.Comm.WithContext], calls and requests end with the
// context, as those of package mpi do. An encoding, a decoding or a call of op that has
// begun is finished first.
package mpigob

import (
	"fmt"
	"reflect"

	"github.com/nempi/nempi/ch3"
	"github.com/nempi/nempi/mpi"
)

// Send sends v to a rank (MPI_Send of a serialised value). A value that gob cannot carry
// gives [mpi.ErrArg], and nothing is sent: for example a function, a channel, a nil
// pointer, or a value that contains itself or nests more than 200,000 deep.
func Send[T any](c *mpi.Comm, v T, to, tag int) error {
	message, err := encodeMessage("Send", &v, to, tag)
	if err != nil {
		return err
	}
	if err := mpi.Send(c, message, to, tag); err != nil {
		return fmt.Errorf("mpigob: %w", err)
	}
	return nil
}

// Isend starts a [Send] (MPI_Isend of a serialised value). It encodes v before it
// returns, so v may then be changed. An encoding error comes out of the request.
func Isend[T any](c *mpi.Comm, v T, to, tag int) mpi.Request {
	message, err := encodeMessage("Isend", &v, to, tag)
	if err != nil {
		return mpi.Request(ch3.Failed(err))
	}
	return mpi.Isend(c, message, to, tag)
}

func encodeMessage[T any](call string, v *T, to, tag int) ([]byte, error) {
	message, err := encode(nil, v)
	if err != nil {
		return nil, fmt.Errorf("mpigob: %s to rank %d, tag %d: %w: cannot encode %v: %w", call, to, tag, mpi.ErrArg, reflect.TypeFor[T](), err)
	}
	return message, nil
}

// Recv receives a value that [Send] or [Isend] sent (MPI_Mprobe and MPI_Mrecv of a
// serialised value). from may be [mpi.AnySource], and tag [mpi.AnyTag];
// [mpi.ProcNull] gives the zero value. The status has a Count of 1, and its Bytes
// are those of the encoding.
//
// A message that does not decode as a T is consumed, and gives
// [mpi.ErrTypeMismatch]. The status still has its source and tag.
func Recv[T any](c *mpi.Comm, from, tag int) (T, mpi.Status, error) {
	var v T
	message, status, err := mpi.RecvAppend[byte](c, nil, from, tag)
	if err == nil && from != mpi.ProcNull {
		v, err = decodeMessage[T]("Recv", message, &status)
	}
	if err != nil {
		return v, status, fmt.Errorf("mpigob: %w", err)
	}
	return v, status, nil
}

// decodeMessage returns a message's value, and has its status count values.
func decodeMessage[T any](call string, message []byte, status *mpi.Status) (T, error) {
	var v, zero T
	if err := decode(&v, message); err != nil {
		status.Count = 0
		return zero, fmt.Errorf("%s from rank %d, tag %d: %w: cannot decode %d bytes as %v: %w; send that type, with mpigob.Send",
			call, status.Source, status.Tag, mpi.ErrTypeMismatch, len(message), reflect.TypeFor[T](), err)
	}
	status.Count = 1
	return v, nil
}
