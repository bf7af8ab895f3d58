package datatype_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/datatype"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/tests/typecases"
)

func TestCases(t *testing.T) {
	cases := typecases.Load(t)
	require.Len(t, cases, 514)
	for i, c := range cases {
		t.Run(c.Name, func(t *testing.T) { checkCase(t, &c, uint64(i)) })
	}
}

// checkCase checks a type's bounds, Pack, Unpack and cursor against c's answers.
func checkCase(t require.TestingT, c *typecases.Case, seed uint64) {
	lb, extent := c.Type.Bounds()
	trueLB, trueExtent := c.Type.TrueBounds()
	require.Equal(t, []int{c.Size, c.LB, c.Extent, c.TrueLB, c.TrueExtent}, []int{c.Type.Size(), lb, extent, trueLB, trueExtent},
		"size, lb, extent, true lb, true extent")

	rng := rand.New(rand.NewPCG(seed, 0))
	size := c.Count * c.Size
	mem, incoming := noise(rng, c.Reach()), noise(rng, size)
	if c.Negative() {
		checkRefused(t, c, mem, incoming)
		return
	}
	if size > 0 {
		checkRefused(t, c, mem[:len(mem)-1], incoming)
		checkRefused(t, c, mem, incoming[:size-1])
	}
	wantPacked, wantMem := c.Gather(mem), slices.Clone(mem)
	c.Scatter(wantMem, incoming)

	packed := append(make([]byte, size), 0xEE)
	n, err := datatype.Pack(packed, mem, c.Count, c.Type)
	require.NoError(t, err)
	require.Equal(t, size, n)
	require.Equal(t, append(slices.Clone(wantPacked), 0xEE), packed)

	unpacked := slices.Clone(mem)
	n, err = datatype.Unpack(unpacked, append(slices.Clone(incoming), 0xEE), c.Count, c.Type)
	require.NoError(t, err)
	require.Equal(t, size, n)
	require.Equal(t, wantMem, unpacked)

	for _, longest := range []int{1, 13, size/2 + 1} {
		resumed := slices.Clone(mem)
		buf, err := layout.Typed(resumed, c.Count, (*layout.Type)(c.Type))
		require.NoError(t, err)
		_, contiguous := buf.Contiguous()
		require.Equal(t, adjacent(c.Runs), contiguous, "contiguous")

		packed := make([]byte, size)
		inPieces(rng, packed, longest, buf.Pack)
		require.Equal(t, wantPacked, packed)
		inPieces(rng, incoming, longest, buf.Unpack)
		require.Equal(t, wantMem, resumed)
	}
}

func checkRefused(t require.TestingT, c *typecases.Case, mem, packed []byte) {
	memBefore, packedBefore := slices.Clone(mem), slices.Clone(packed)
	_, err := datatype.Pack(packed, mem, c.Count, c.Type)
	require.ErrorIs(t, err, datatype.ErrArg)
	_, err = datatype.Unpack(mem, packed, c.Count, c.Type)
	require.ErrorIs(t, err, datatype.ErrArg)
	require.Equal(t, memBefore, mem)
	require.Equal(t, packedBefore, packed)
}

// inPieces stops the cursor at random bytes. Each piece lies between two guard
// bytes, so that a later piece cannot hide an overrun.
func inPieces(rng *rand.Rand, packed []byte, longest int, move func(piece []byte, at int)) {
	for at := 0; at < len(packed); {
		n := min(1+rng.IntN(longest), len(packed)-at)
		guarded := slices.Concat([]byte{0xEE}, packed[at:at+n], []byte{0xEE})
		move(guarded[1:1+n], at)
		if guarded[0] != 0xEE || guarded[1+n] != 0xEE {
			panic("the cursor wrote outside its piece")
		}
		at += copy(packed[at:], guarded[1:1+n])
	}
}

func adjacent(runs [][2]int) bool {
	for i := 1; i < len(runs); i++ {
		if runs[i][0] != runs[i-1][0]+runs[i-1][1] {
			return false
		}
	}
	return true
}

func noise(rng *rand.Rand, n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(rng.Uint32())
	}
	return b
}
