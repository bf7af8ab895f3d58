package mpi

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

type celsius float32

func callsSum[T Number](dst, src []T) { Sum(dst, src) }
func callsAll(dst, src []bool)        { All(dst, src) }

type summer struct{}

func (summer) Sum(dst, src []int) { Sum(dst, src) }

func TestPredefinedNamesEachOpOfThePackage(t *testing.T) {
	for range 2 { // the second time from the cache
		names := map[string][]string{
			"Sum":    {predefined(Sum[int]), predefined(Sum[uint8]), predefined(Sum[float64]), predefined(Sum[complex64]), predefined(Sum[celsius])},
			"Prod":   {predefined(Prod[int]), predefined(Prod[float32]), predefined(Prod[complex128])},
			"Min":    {predefined(Min[int]), predefined(Min[uint16]), predefined(Min[celsius])},
			"Max":    {predefined(Max[int]), predefined(Max[int8]), predefined(Max[float64])},
			"And":    {predefined(And[int]), predefined(And[uint8])},
			"Or":     {predefined(Or[int]), predefined(Or[uint32])},
			"Xor":    {predefined(Xor[int]), predefined(Xor[uint64])},
			"All":    {predefined(All)},
			"Any":    {predefined(Any)},
			"MinLoc": {predefined(MinLoc[int]), predefined(MinLoc[float64])},
			"MaxLoc": {predefined(MaxLoc[int32]), predefined(MaxLoc[celsius])},
		}
		for _, name := range predefinedOps {
			require.Equal(t, []string{name}, slices.Compact(names[name]))
		}
		require.Len(t, predefinedOps, len(names))
	}
}

func TestPredefinedNamesNoWrapper(t *testing.T) {
	captured := Op[int](Max[int])
	for wrapper, name := range map[string]string{
		"literal":          predefined(func(dst, src []int) { Sum(dst, src) }),
		"literal of bools": predefined(func(dst, src []bool) { Any(dst, src) }),
		"closure":          predefined(func(dst, src []int) { captured(dst, src) }),
		"function":         predefined(callsAll),
		"generic function": predefined(callsSum[int]),
		"method":           predefined(summer{}.Sum),
	} {
		require.Empty(t, name, wrapper)
	}
}
