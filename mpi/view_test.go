package mpi_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/datatype"
	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
	"github.com/nempi/nempi/tests/typecases"
)

// scaled returns c repeated until it packs to at least size bytes, with an odd
// gap between the copies. The runs come from the case's answers.
func scaled(c typecases.Case, size int) typecases.Case {
	if c.Count*c.Size == 0 {
		return c
	}
	times, stride := size/(c.Count*c.Size)+1, c.Reach()+3
	one := datatype.Must(datatype.Contiguous(c.Count, c.Type))
	big := typecases.Case{Name: c.Name, Type: datatype.Must(datatype.Resized(0, stride, one)), Count: times, Size: c.Count * c.Size}
	big.Runs = make([][2]int, 0, times*len(c.Runs))
	for i := range times {
		for _, r := range c.Runs {
			big.Runs = append(big.Runs, [2]int{i*stride + r[0], r[1]})
		}
	}
	return big
}

// sendCase sends c's layout to bytes that lie otherwise, and back.
func sendCase(comm *mpi.Comm, c typecases.Case, noise []byte) {
	size, mem := c.Count*c.Size, slices.Clone(noise[:c.Reach()])
	answer := noise[1:][:size]
	if comm.Rank() == 0 {
		must.NoError(mpi.SendView(comm, mpi.Typed(mem, c.Count, c.Type), 1, 0))
		want := slices.Clone(mem)
		c.Scatter(want, answer)
		status := ok(mpi.RecvView(comm, mpi.Typed(mem, c.Count, c.Type), 1, 0))
		must.Equal(size, status.Bytes)
		must.Equal(min(c.Count, size), status.Count)
		mustMatch(want, mem)
		return
	}
	// Blocks of 7 bytes, 9 apart.
	blocks := size/7 + 1
	got, want := make([]byte, 9*blocks), make([]byte, 9*blocks)
	for i, packed := 0, c.Gather(mem); len(packed) > 0; i++ {
		packed = packed[copy(want[9*i:][:7], packed):]
	}
	must.Equal(size, ok(mpi.RecvView(comm, mpi.Strided(got, blocks, 7, 9), 0, 0)).Bytes)
	mustMatch(want, got)
	must.NoError(mpi.Send(comm, answer, 0, 0))
}

func TestDatatypeCases(t *testing.T) {
	cases := typecases.Load(t)
	require.Len(t, cases, 514)
	// The second size is past the eager limit, and spans several pipeline slots.
	for _, size := range []int{0, 33_000} {
		t.Run(strconv.Itoa(size), func(t *testing.T) {
			noise := pattern(4<<20, 1)
			run(t, 2, func(comm *mpi.Comm) error {
				name := ""
				defer func() {
					if name != "" {
						t.Logf("rank %d stopped at the case on %s", comm.Rank(), name)
					}
				}()
				for i, c := range cases {
					if size > 0 && i%16 != 0 && jobtest.Race() {
						continue // the detector takes half a minute over all the long ones
					}
					name = c.Name
					if c.Negative() {
						v := mpi.Typed(make([]byte, c.Reach()), c.Count, c.Type)
						must.ErrorIs(mpi.SendView(comm, v, 1-comm.Rank(), 0), mpi.ErrArg)
						must.ErrorIs(errOf(mpi.RecvView(comm, v, 1-comm.Rank(), 0)), mpi.ErrArg)
						continue
					}
					if size > 0 {
						c = scaled(c, size)
					}
					if need := max(c.Reach(), c.Count*c.Size+1); need > len(noise) {
						sendCase(comm, c, pattern(need, 1))
					} else {
						sendCase(comm, c, noise)
					}
				}
				name = ""
				return nil
			})
		})
	}
}

func TestViewsOfOneKindInDifferentLayouts(t *testing.T) {
	threes := datatype.Must(datatype.Resized(0, 40, datatype.Must(datatype.Contiguous(3, datatype.Float64))))
	for _, n := range []int{1, 2} {
		t.Run(strconv.Itoa(n), func(t *testing.T) {
			run(t, n, func(c *mpi.Comm) error {
				peer := n - 1 - c.Rank()
				for _, count := range []int{1, 50, 15_000} {
					src, got, want := make([]float64, 6*count-1), make([]float64, 5*count), make([]float64, 5*count)
					for i := range 3 * count {
						src[2*i], want[i/3*5+i%3] = float64(i+1), float64(i+1)
					}
					out := mpi.Strided(src, 3*count, 1, 2)
					status := ok(mpi.SendrecvView(c, mpi.Typed(got, count, threes), peer, 0, out, peer, 0))
					must.Equal(mpi.Status{Source: peer, Count: count, Bytes: 24 * count}, status)
					must.True(slices.Equal(want, got))

					clear(got)
					status, err := mpi.SendrecvView(c, mpi.Strided(got, count-1, 3, 5), peer, 0, out, peer, 0)
					must.ErrorIs(err, mpi.ErrTruncated)
					must.Equal(3*(count-1), status.Count)
					clear(want[5*(count-1):])
					must.True(slices.Equal(want, got))

					ints := mpi.Strided(make([]int64, 5*count), count, 3, 5)
					must.ErrorIs(errOf(mpi.SendrecvView(c, ints, peer, 0, out, peer, 0)), mpi.ErrTypeMismatch)
				}
				return nil
			})
		})
	}
}

func TestSendrecvViewWithinOneSlice(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) error {
		const rows = 40_000
		peer, grid := 1-c.Rank(), pattern(2*rows, c.Rank())
		want := pattern(2*rows, c.Rank())
		for i, b := range pattern(2*rows, peer) {
			if i%2 == 0 {
				want[i] = b
			}
		}
		column := mpi.Strided(grid, rows, 1, 2)
		ok(mpi.SendrecvView(c, column, peer, 0, column, peer, 0))
		mustMatch(want, grid)
		return nil
	})
}
