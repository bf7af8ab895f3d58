package layout

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/nempi/nempi/internal/errs"
	"github.com/nempi/nempi/internal/seeded"
)

type (
	celsius float64
	record  struct {
		A int64
		B int8
		C int8
	}
	nestedRecord struct {
		Inner struct {
			A int64
			B int8
		}
		C int8
	}
	pair struct {
		F float32
		I int32
	}
)

func accepts[Dst, Src any](count int) bool {
	return For[Dst]().Accepts(For[Src]().Sig(), count*For[Src]().Size())
}

func TestAccepts(t *testing.T) {
	assert.True(t, accepts[float64, [3]float64](2))
	assert.True(t, accepts[[3]float64, float64](6))
	assert.False(t, accepts[[3]float64, float64](5), "ends inside an element")
	assert.False(t, accepts[float64, float32](2))
	assert.True(t, accepts[float64, float32](0))
	assert.True(t, accepts[celsius, float64](1))
	assert.True(t, accepts[int, int64](1))
	assert.True(t, accepts[uint64, uint](1))
	assert.False(t, accepts[int, uint](1))
	assert.False(t, accepts[complex128, float64](2))
	assert.True(t, accepts[byte, record](1))
	assert.True(t, accepts[record, [4]byte](4))
	assert.False(t, accepts[record, byte](15))
	assert.False(t, accepts[nestedRecord, record](3), "the padding differs")
	assert.True(t, accepts[struct{ X, Y pair }, [3]pair](2))
	assert.True(t, accepts[pair, struct {
		F float32
		I int32
		P [2]pair
	}](1))
	assert.False(t, accepts[pair, struct {
		I int32
		F float32
	}](1))
	assert.True(t, accepts[struct{}, struct{}](5))
	assert.False(t, accepts[struct{}, byte](1))
}

func TestSigIsTheSameInEveryProcess(t *testing.T) {
	// By the definition, for one bool and one int8, whose codes are 2 and 3.
	series := hashBase.times(3).plus(2).times(hashBase.times(hashBase).complement().inverse())
	sig := For[struct {
		B bool
		I int8
	}]().Sig()
	assert.Equal(t, mixed|Sig(series), sig)
	assert.Equal(t, "mixed kinds", sig.String())
	assert.Equal(t, "float64", For[[2]celsius]().Sig().String())
}

func TestHashBaseIsPrimitive(t *testing.T) {
	rest := prime - 1
	for factor := 2; rest > 1; factor++ {
		for ; rest%factor == 0; rest /= factor {
			assert.NotEqual(t, residue(1), hashBase.power((prime-1)/factor), factor)
		}
	}
}

func TestDivisor(t *testing.T) {
	seeded.Check(t, func(t *rapid.T) {
		d, n := rapid.IntMin(1).Draw(t, "d"), rapid.IntRange(0, math.MaxInt).Draw(t, "n")
		div := newDivisor(d)
		require.Equal(t, n%d == 0, div.divides(n))
		require.True(t, div.divides(n-n%d))
	})
}

func TestPointerTypes(t *testing.T) {
	type holder struct {
		N     int
		Cells [2]struct{ Name string }
	}
	for _, refused := range []*Type{For[holder](), For[*int](), For[[]int](), For[error](), For[func()](), For[chan int](), For[map[int]int]()} {
		assert.Nil(t, refused)
	}
	err := PointerError[holder]()
	assert.ErrorIs(t, err, errs.PointerType)
	assert.Regexp(t, `layout\.holder .*\.Cells\[0\]\.Name has type string.*mpigob`, err.Error())
	assert.NotNil(t, For[[0]func()]())
	assert.Same(t, Byte, For[uint8]())
	assert.Equal(t, "layout.pair", For[pair]().Name())
}

func TestBytesAndElements(t *testing.T) {
	s := []pair{{1, 2}, {3, 4}}
	assert.Len(t, Bytes(s), 16)
	assert.Equal(t, Bytes(s)[8:], BytesOf(&s[1]))
	assert.Equal(t, s, Elements[pair](Bytes(s)))
	assert.Empty(t, Bytes([]pair(nil)))
	assert.Empty(t, Elements[struct{}](Bytes(make([]struct{}, 3))))
}
