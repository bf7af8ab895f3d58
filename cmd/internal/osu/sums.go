package osu

import (
	"errors"
	"slices"
	"strings"

	"github.com/nempi/nempi/mpi"
)

// A term is what osu_allreduce can add.
type term interface{ int8 | int32 | float32 }

// A termType is one value of -T.
type termType struct {
	name      string
	size      int
	allreduce func(*trial) error
	load      func(t *trial, round int) (right func() bool)
}

// termTypes has the default first.
var termTypes = []termType{
	{"mpi_char", 1, allreduce[int8], loadTerms[int8]},
	{"mpi_int", 4, allreduce[int32], loadTerms[int32]},
	{"mpi_float", 4, allreduce[float32], loadTerms[float32]},
}

func (o *options) setTerms(s string) error {
	i := slices.IndexFunc(termTypes, func(t termType) bool { return strings.EqualFold(t.name, s) })
	if i < 0 {
		return errors.New("want mpi_char, mpi_int or mpi_float")
	}
	o.terms, o.unit = &termTypes[i], termTypes[i].size
	return nil
}

func allreduce[T term](t *trial) error {
	return mpi.Allreduce(t.comm, elements[T](t.in[0]), elements[T](t.out[0]), mpi.Sum)
}

// loadTerms is loadParts for a sum. The terms are whole numbers, small enough that
// a float32 holds their sum exactly, and an int8 wraps round alike in any order.
func loadTerms[T term](t *trial, round int) (right func() bool) {
	const period, weights = 251, 13
	total := 0
	for rank := range t.comm.Size() {
		total += rank%weights + 1
	}
	terms, sums := elements[T](t.out[0]), elements[T](t.in[0])
	want := make([]T, len(terms))
	for i := range want {
		base := (i+round)%period + 1
		terms[i], want[i] = T(base*(t.comm.Rank()%weights+1)), T(base*total)
		sums[i] = want[i] + 1
	}
	return func() bool { return slices.Equal(sums, want) }
}
