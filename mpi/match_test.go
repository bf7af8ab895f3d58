package mpi_test

import (
	"testing"

	"github.com/nempi/nempi/mpi"
)

func TestWildcardsKeepEachSendersOrder(t *testing.T) {
	const count = 100
	size := func(i int) int { return []int{8, 20_000, 0, 500}[i%4] }
	run(t, 4, func(c *mpi.Comm) error {
		if c.Rank() > 0 {
			var requests []mpi.Request
			for i := range count {
				requests = append(requests, mpi.Isend(c, pattern(size(i), i+c.Rank()), 0, i))
			}
			return mpi.WaitAll(requests...)
		}
		var next [4]int
		for range 3 * count {
			got, status, err := mpi.RecvAppend[byte](c, nil, mpi.AnySource, mpi.AnyTag)
			i := next[ok(status, err).Source]
			must.Equal(i, status.Tag)
			mustMatch(pattern(size(i), i+status.Source), got)
			next[status.Source]++
		}
		return nil
	})
}

func TestOldestMatchingReceiveWins(t *testing.T) {
	forms := [][2]int{{0, 5}, {mpi.AnySource, 5}, {0, mpi.AnyTag}, {mpi.AnySource, mpi.AnyTag}}
	run(t, 2, pair(func(c *mpi.Comm) {
		for range forms {
			await(c, 1)
			for i := range 5 {
				must.NoError(mpi.SendValue(c, i, 1, 5))
			}
		}
	}, func(c *mpi.Comm) {
		for first := range forms {
			got, requests := make([]int, 4), make([]mpi.Request, 4)
			for i := range requests {
				form := forms[(first+i)%4]
				requests[i] = mpi.Irecv(c, got[i:i+1], form[0], form[1])
			}
			signal(c, 0)
			must.Equal(4, value[int](c, 0, 5)) // a blocking receive jumps no queue
			must.NoError(mpi.WaitAll(requests...))
			must.Equal([]int{0, 1, 2, 3}, got)
		}
	}))
}

func TestOldestMatchingMessageWins(t *testing.T) {
	run(t, 2, pair(func(c *mpi.Comm) {
		for i, tag := range []int{1, 2, 1, 3, 2, 4, 1} {
			must.NoError(mpi.SendValue(c, i, 1, tag))
		}
	}, func(c *mpi.Comm) {
		for _, step := range [][3]int{{0, 4, 5}, {0, 1, 0}, {mpi.AnySource, 1, 2}, {0, mpi.AnyTag, 1}, {0, 1, 6}, {mpi.AnySource, mpi.AnyTag, 3}, {0, 2, 4}} {
			must.Equal(step[2], value[int](c, step[0], step[1]))
		}
	}))
}

func TestWildcardsDoNotSeeCollectives(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) error {
		r := mpi.Irecv(c, make([]byte, 64), mpi.AnySource, mpi.AnyTag)
		must.Equal(1, ok(mpi.AllreduceValue(c, c.Rank(), mpi.Max)))
		must.True(r.Cancel())
		return nil
	})
}

func TestProbes(t *testing.T) {
	eachSize(t, func(t *testing.T, size int) {
		run(t, 2, pair(func(c *mpi.Comm) {
			await(c, 1)
			must.NoError(mpi.WaitAll(mpi.Isend(c, make([]int32, size/4), 1, 6), mpi.Isend(c, []int32{9}, 1, 6)))
		}, func(c *mpi.Comm) {
			found, _, err := c.Iprobe(mpi.AnySource, mpi.AnyTag)
			must.False(ok(found, err))
			found, m, _, err := c.Improbe(0, 6)
			must.False(ok(found, err))
			must.ErrorIs(errOf(mpi.Mrecv[byte](m, nil)), mpi.ErrArg)
			signal(c, 0)

			var status mpi.Status
			for !found {
				found, status, err = c.Iprobe(0, mpi.AnyTag)
				must.NoError(err)
			}
			want := mpi.Status{Source: 0, Tag: 6, Count: size / 4, Bytes: size}
			must.Equal(want, status)
			must.Equal(want, ok(c.Probe(mpi.AnySource, 6)))
			must.Equal(size/8, mpi.CountOf[[2]int32](status))
			found, m, status, err = c.Improbe(mpi.AnySource, mpi.AnyTag)
			must.Equal([]any{true, want, nil}, []any{found, status, err})

			must.Equal(int32(9), value[int32](c, 0, 6)) // the claimed one is out of sight
			must.ErrorIs(errOf(mpi.Mrecv[string](m, nil)), mpi.ErrPointerType)
			must.Equal(size/8, ok(mpi.Mrecv(m, make([][2]int32, size/8))).Count)
			must.ErrorIs(errOf(mpi.Mrecv(m, make([]byte, size))), mpi.ErrArg)
		}))
	})
}

func TestCountOf(t *testing.T) {
	s := mpi.Status{Bytes: 12}
	must.Equal([]int{12, 3, mpi.Undefined, mpi.Undefined, 0},
		[]int{mpi.CountOf[byte](s), mpi.CountOf[float32](s), mpi.CountOf[int64](s), mpi.CountOf[string](s), mpi.CountOf[int](mpi.Status{})})
}

func TestManyGoroutines(t *testing.T) {
	const goroutines, rounds = 16, 30
	run(t, 3, func(c *mpi.Comm) error {
		from, to := (c.Rank()+2)%3, (c.Rank()+1)%3
		return together(2*goroutines, func(g int) {
			tag := g / 2
			for i := range rounds {
				data := pattern([]int{8, 8, 700, 0, 40_000}[(i+tag)%5], i*goroutines+tag)
				switch {
				case g%2 == 0 && i%2 == 0:
					must.NoError(mpi.Send(c, data, to, tag))
				case g%2 == 0:
					<-mpi.Issend(c, data, to, tag).Done()
				case i%3 == 0:
					must.Equal(len(data), ok(c.Probe(mpi.AnySource, tag)).Bytes)
					fallthrough
				default:
					expect(c, data, from, tag)
				}
			}
		})
	})
}

// matching sends count S, at a short and at a long length, to a slice of R.
func matching[S, R any](count int, want error) func(*testing.T) {
	scales := []int{1, 20_001} // odd, so that what ends inside an element still does
	return func(t *testing.T) {
		run(t, 2, pair(func(c *mpi.Comm) {
			for _, scale := range scales {
				must.NoError(mpi.Send(c, make([]S, count*scale), 1, 0))
				must.NoError(mpi.SendValue(c, scale, 1, 0))
			}
		}, func(c *mpi.Comm) {
			for _, scale := range scales {
				must.ErrorIs(errOf(mpi.Recv(c, make([]R, 8*count*scale), 0, 0)), want)
				must.Equal(scale, value[int](c, 0, 0))
			}
		}))
	}
}

func TestTypeMatching(t *testing.T) {
	type (
		celsius float64
		mixed   struct {
			A int32
			B float32
		}
		swapped struct {
			B float32
			A int32
		}
		flat struct {
			A    int64
			B, C int8
		}
		nested struct {
			Inner struct {
				A int64
				B int8
			}
			C int8
		}
	)
	bad := mpi.ErrTypeMismatch
	for name, test := range map[string]func(*testing.T){
		"array to element":    matching[[3]float64, float64](1, nil),
		"elements to array":   matching[float64, [3]float64](3, nil),
		"struct of one kind":  matching[struct{ X, Y float64 }, float64](1, nil),
		"named":               matching[celsius, float64](1, nil),
		"int":                 matching[int, int64](1, nil),
		"uint":                matching[uint64, uint](1, nil),
		"from bytes":          matching[byte, mixed](8, nil),
		"to bytes":            matching[mixed, byte](1, nil),
		"repeated struct":     matching[mixed, [2]mixed](2, nil),
		"padded struct":       matching[[2]flat, flat](1, nil),
		"empty":               matching[float32, int64](0, nil),
		"width":               matching[float32, float64](2, bad),
		"kind":                matching[int64, float64](1, bad),
		"sign":                matching[int32, uint32](1, bad),
		"int8 is not uint8":   matching[int8, bool](1, bad),
		"order":               matching[mixed, swapped](1, bad),
		"padding":             matching[flat, nested](3, bad),
		"inside an element":   matching[float64, [2]float64](3, bad),
		"bytes end inside it": matching[byte, float64](7, bad),
	} {
		t.Run(name, test)
	}
}

func TestMismatchWritesNothing(t *testing.T) {
	run(t, 2, pair(func(c *mpi.Comm) {
		for _, size := range sizes[1:] {
			must.NoError(mpi.Ssend(c, make([]int64, size/8), 1, 0))
			must.NoError(mpi.Send(c, make([]int64, size/8), 1, 0))
		}
	}, func(c *mpi.Comm) {
		for range 2 * len(sizes[1:]) {
			dst := []float64{1, 2}
			must.ErrorIs(errOf(mpi.Recv(c, dst, 0, 0)), mpi.ErrTypeMismatch)
			must.Equal([]float64{1, 2}, dst)
		}
	}))
}
