package mpi_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/datatype"
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi"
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

func TestDatatypeCases(t *testing.T) { datatypeCases(t, 16) }

// datatypeCases sends every case as it is, and one in so many as a long message too.
func datatypeCases(t *testing.T, longEvery int) {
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
					if size > 0 && i%longEvery != 0 {
						continue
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

func TestWholeIsItsSlice(t *testing.T) {
	eachSize(t, func(t *testing.T, size int) {
		run(t, 2, pair(func(c *mpi.Comm) {
			must.NoError(mpi.SendView(c, mpi.Whole(pattern(size, 1)), 1, 0))
			got := make([][2]int32, size/8+1)
			must.Equal(mpi.Status{Source: 1, Count: size / 8, Bytes: size}, ok(mpi.RecvView(c, mpi.Whole(got), 1, 0)))
			mustMatch(append(pattern(size, 2), make([]byte, 8)...), layout.Bytes(got))
		}, func(c *mpi.Comm) {
			expect(c, pattern(size, 1), 0, 0)
			must.NoError(mpi.Send(c, pattern(size, 2), 0, 0))
		}))
	})
}

func TestPickedToPicked(t *testing.T) {
	type point [3]float64 // no piece of a long message is a whole number of them
	run(t, 2, func(c *mpi.Comm) error {
		for _, peer := range []int{c.Rank(), 1 - c.Rank()} {
			for _, count := range []int{0, 1, 50, large / 24} {
				random := rand.New(rand.NewPCG(1, uint64(count))) // both ranks draw the same
				src, got, want := make([]point, count), make([]point, count), make([]point, count)
				from, to := make([]int, count), make([]int, count)
				for i := range count {
					src[i] = point{float64(i), float64(c.Rank()), 1}
					from[i], to[i] = random.IntN(count), random.IntN(count) // a third are repeats
					want[to[i]] = point{float64(from[i]), float64(peer), 1}
				}
				in, out := mpi.Picked(got, to), mpi.Picked(src, from)
				clear(from)
				clear(to)
				receive := mpi.IrecvView(c, in, peer, 0)
				must.NoError(mpi.SendView(c, out, peer, 0))
				must.Equal(mpi.Status{Source: peer, Count: count, Bytes: 24 * count}, ok(receive.Wait()))
				must.True(slices.Equal(want, got))
			}
		}
		return nil
	})
}

func TestPickedMeetsOtherLayouts(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) error {
		peer, all := 1-c.Rank(), []int{0, 1, 2, 3}
		exchange := func(dst, src mpi.View) (mpi.Status, error) { return mpi.SendrecvView(c, dst, peer, 0, src, peer, 0) }
		ok(exchange(mpi.Whole(all), mpi.Picked(all, []int{3, 2, 1, 0})))
		must.Equal([]int{3, 2, 1, 0}, all)

		must.Equal(2, ok(exchange(mpi.Picked(all, []int{2, 0, 2}), mpi.Whole([]int{7, 8}))).Count)
		must.Equal([]int{8, 2, 7, 0}, all)

		must.ErrorIs(errOf(exchange(mpi.Picked(all, []int{3, 1}), mpi.Whole([]int{4, 5, 6}))), mpi.ErrTruncated)
		must.ErrorIs(errOf(exchange(mpi.Picked(all, []int{3, 1}), mpi.Whole([]float64{1, 2}))), mpi.ErrTypeMismatch)
		must.Equal([]int{8, 5, 7, 4}, all)

		indices := [][]int{{0, 2}, {3, 1}}[c.Rank()]
		must.NoError(mpi.BcastView(c, mpi.Picked(all, indices), 0))
		must.Equal([][]int{{8, 5, 7, 4}, {8, 7, 7, 8}}[c.Rank()], all)
		return nil
	})
}

func TestABadViewIsAnErrorOfItsCall(t *testing.T) {
	run(t, 1, func(c *mpi.Comm) error {
		err := errOf(mpi.RecvView(c, mpi.Picked(make([]int, 4), []int{1, 4}), 0, 0))
		must.ErrorIs(err, mpi.ErrArg)
		must.ErrorContains(err, "RecvView from rank 0, tag 0: picked view has index 4 at position 1, but its slice has 4 elements")
		must.ErrorIs(mpi.SendView(c, mpi.Picked([]string{""}, []int{0}), 0, 0), mpi.ErrPointerType)
		must.ErrorIs(mpi.SendView(c, mpi.Whole([]string{""}), 0, 0), mpi.ErrPointerType)
		return nil
	})
}
