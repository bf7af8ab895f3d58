package mpi_test

import (
	"context"
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/internal/core"
	"github.com/nempi/nempi/mpi/mpitest"
)

// inArena returns a copy of data in a slice from Alloc.
func inArena[T any](c *mpi.Comm, data []T) []T {
	s := ok(mpi.Alloc[T](c, len(data)))
	copy(s, data)
	return s
}

// expectTaken takes a message of bytes, which must be want.
func expectTaken(c *mpi.Comm, want []byte, from, tag int) []byte {
	got, status, err := mpi.Take[byte](c, from, tag)
	must.Equal(bytesStatus(from, tag, len(want)), ok(status, err))
	mustMatch(want, got)
	return got
}

func TestAllocGivesZerosThatWorkInAnyCall(t *testing.T) {
	eachSize(t, func(t *testing.T, size int) {
		run(t, 2, func(c *mpi.Comm) error {
			peer := 1 - c.Rank()
			for range 2 {
				s := ok(mpi.Alloc[byte](c, 2*size))
				mustMatch(make([]byte, 2*size), s)
				must.Equal(2*size, cap(s), "append must not run into the next slice")
				copy(s, pattern(size, c.Rank()))
				ok(mpi.Sendrecv(c, s[size:], peer, 0, s[:size], peer, 0))
				mustMatch(pattern(size, peer), s[size:])
				must.NoError(mpi.Release(c, s))
			}
			return nil
		})
	})
}

func TestAnyReceiveMatchesAGiftInItsPlace(t *testing.T) {
	eachSize(t, func(t *testing.T, size int) {
		receives := []func(c *mpi.Comm, want []byte, tag int){
			func(c *mpi.Comm, want []byte, tag int) { must.NoError(mpi.Release(c, expectTaken(c, want, 0, tag))) },
			func(c *mpi.Comm, want []byte, tag int) { expect(c, want, 0, tag) },
			func(c *mpi.Comm, want []byte, tag int) {
				got, status, err := mpi.Take[byte](c, mpi.AnySource, mpi.AnyTag)
				must.Equal(bytesStatus(0, tag, size), ok(status, err))
				mustMatch(want, got)
				must.NoError(mpi.Release(c, got))
			},
			func(c *mpi.Comm, want []byte, tag int) {
				got := make([]byte, 2*size)
				must.Equal(tag, ok(mpi.IrecvView(c, mpi.Strided(got, size, 1, 2), 0, mpi.AnyTag).Wait()).Tag)
				for i := range size {
					got[i] = got[2*i]
				}
				mustMatch(want, got[:size])
			},
			func(c *mpi.Comm, want []byte, tag int) {
				must.Equal(bytesStatus(0, tag, size), ok(c.Probe(0, mpi.AnyTag)))
				m, status, err := c.Mprobe(0, mpi.AnyTag)
				got := make([]byte, ok(status, err).Count)
				ok(mpi.Mrecv(m, got))
				mustMatch(want, got)
			},
			func(c *mpi.Comm, want []byte, tag int) {
				got, _, err := mpi.RecvAppend(c, []byte{9}, 0, tag)
				mustMatch(want, ok(got, err)[1:])
			},
		}
		// Each receive meets a gift and then an ordinary message: first when all have
		// come, and then when it is waiting already, or soon will be.
		run(t, 2, pair(func(c *mpi.Comm) {
			for _, early := range []bool{true, false} {
				for tag := range 2 * len(receives) {
					if !early {
						await(c, 1)
					}
					if tag%2 == 0 {
						must.NoError(mpi.Give(c, inArena(c, pattern(size, tag)), 1, tag))
					} else {
						must.NoError(mpi.Bsend(c, pattern(size, tag), 1, tag))
					}
				}
				signal(c, 1)
			}
		}, func(c *mpi.Comm) {
			await(c, 0)
			for tag := range 2 * len(receives) {
				receives[tag/2](c, pattern(size, tag), tag)
			}
			for tag := range 2 * len(receives) {
				signal(c, 0)
				receives[tag/2](c, pattern(size, tag), tag)
			}
			await(c, 0)
		}))
	})
}

func TestAGiftIsPassedOnAndComesHome(t *testing.T) {
	eachSize(t, func(t *testing.T, size int) {
		run(t, 4, func(c *mpi.Comm) error {
			from, to := (c.Rank()+3)%4, (c.Rank()+1)%4
			var s []byte
			if c.Rank() == 0 {
				s = ok(mpi.Alloc[byte](c, size+4))
			} else {
				s = expectTaken(c, pattern(size+3-from, from), from, 0)
			}
			s = s[:len(s)-1]
			copy(s, pattern(len(s), c.Rank()))
			must.NoError(mpi.Give(c, s, c.Rank(), 1))
			must.NoError(mpi.Give(c, expectTaken(c, pattern(len(s), c.Rank()), c.Rank(), 1), to, 0))
			if c.Rank() == 0 {
				return mpi.Release(c, expectTaken(c, pattern(size, from), from, 0))
			}
			return nil
		})
	})
}

func TestAGiftOnOneHostIsNotCopied(t *testing.T) {
	for _, n := range []int{1, 1000, large} {
		var first *float64
		mpitest.Run(t, 2, pair(func(c *mpi.Comm) {
			s := ok(mpi.Alloc[float64](c, n))
			first = &s[0]
			must.NoError(mpi.Give(c, s, 1, 0))
			must.Equal(mpi.Stats{Sent: 1, BytesSent: int64(8 * n), Given: 1}, c.Stats())
		}, func(c *mpi.Comm) {
			s, status, err := mpi.Take[float64](c, 0, 0)
			must.Equal(mpi.Status{Count: n, Bytes: 8 * n}, ok(status, err))
			must.Len(s, n)
			must.Same(first, &s[0])
		}))
	}
}

func TestSlicesWithNoBytes(t *testing.T) {
	run(t, 2, pair(func(c *mpi.Comm) {
		a, b, units := ok(mpi.Alloc[[1 << 30]byte](c, 0)), ok(mpi.Alloc[int](c, 0)), ok(mpi.Alloc[struct{}](c, math.MaxInt))
		must.Equal(math.MaxInt, len(units))
		must.NoError(mpi.Release(c, a))
		must.ErrorIs(mpi.Release(c, a), mpi.ErrArg)
		must.NoError(mpi.Give(c, b, 1, 0))
		must.NoError(mpi.Give(c, units, 1, 0))
		must.NoError(mpi.Give(c, ok(mpi.Alloc[int](c, 5))[:0], 1, 0))
	}, func(c *mpi.Comm) {
		for _, from := range []int{0, mpi.ProcNull} {
			s, status, err := mpi.Take[int](c, from, 0)
			must.Equal(from, ok(status, err).Source)
			must.Empty(s)
			must.NoError(mpi.Release(c, s))
			units, _, err := mpi.Take[struct{}](c, from, 0)
			must.NoError(mpi.Give(c, ok(units, err), mpi.ProcNull, 0))
			must.ErrorIs(mpi.Release(c, units), mpi.ErrArg)
		}
		must.NoError(mpi.Release(c, expectTaken(c, nil, 0, 0)))
	}))
}

// checkedOrNot runs a job of one host, without -check and with it.
func checkedOrNot(t *testing.T, n int, main func(c *mpi.Comm) error) {
	for _, check := range []bool{false, true} {
		local := core.Local{Size: n}
		local.Settings.Check = check
		require.NoError(t, local.Run(func(c *core.Comm) error { return main((*mpi.Comm)(c)) }), "check: %v", check)
	}
}

func TestBadInputToAllocAndGive(t *testing.T) {
	checkedOrNot(t, 2, func(c *mpi.Comm) error {
		if c.Rank() == 1 {
			return mpi.Release(c, expectTaken(c, []byte{1}, 0, 0))
		}
		for _, n := range []int{-1, math.MinInt, math.MaxInt, 1 << 61, 1 << 50, 1 << 42} {
			mustAllFail(map[string]error{"Alloc": errOf(mpi.Alloc[int64](c, n))}, mpi.ErrArg, "cannot allocate")
		}
		mustAllFail(map[string]error{
			"Alloc": errOf(mpi.Alloc[*int](c, 1)), "Release": mpi.Release(c, []string{""}),
			"Give": mpi.Give(c, []any{1}, 1, 0), "Take": errOf2(mpi.Take[[]int](c, 1, 0)),
		}, mpi.ErrPointerType)

		s, released, given := inArena(c, pattern(1000, 1)), ok(mpi.Alloc[byte](c, 1)), inArena(c, []byte{1})
		must.NoError(mpi.Release(c, released))
		must.NoError(mpi.Give(c, given, 1, 0))
		for _, bad := range [][]byte{nil, {}, make([]byte, 8), s[1:], s[64:], released, given} {
			for _, to := range []int{0, 1, mpi.ProcNull} {
				mustAllFail(map[string]error{"Release": mpi.Release(c, bad), "Give": mpi.Give(c, bad, to, 0)}, mpi.ErrArg, "Alloc or Take")
			}
		}
		mustAllFail(map[string]error{"Give": mpi.Give(c, s, 2, 0), "Take": errOf2(mpi.Take[byte](c, 2, 0))}, mpi.ErrArg)
		mustAllFail(map[string]error{"Give": mpi.Give(c, s, 1, -1), "Take": errOf2(mpi.Take[byte](c, 1, -1))}, mpi.ErrArg)
		mustAllFail(map[string]error{
			"Alloc": errOf(mpi.Alloc[byte](nil, 1)), "Release": mpi.Release(nil, s), "Give": mpi.Give(nil, s, 1, 0), "Take": errOf2(mpi.Take[byte](nil, 1, 0)),
		}, mpi.ErrArg)
		mustMatch(pattern(1000, 1), s)
		return mpi.Release(c, s)
	})
}

func TestAHeldSliceOutlivesItsCommunicatorAndTheJob(t *testing.T) {
	var comms [2]*mpi.Comm
	var held [2][]byte
	refused := func(c *mpi.Comm, s []byte) {
		mustAllFail(map[string]error{
			"Alloc": errOf(mpi.Alloc[byte](c, 1)), "Give": mpi.Give(c, s, 0, 0), "Take": errOf2(mpi.Take[byte](c, 0, 0)),
		}, mpi.ErrClosed)
	}
	finish := func() {
		for rank, c := range comms {
			if c != nil {
				refused(c, held[rank])
				mustMatch(pattern(large, 1-rank), held[rank])
				must.NoError(mpi.Release(c, held[rank]))
				must.ErrorIs(mpi.Release(c, held[rank]), mpi.ErrArg)
			}
		}
	}
	for _, check := range []bool{false, true} {
		local := core.Local{Size: 2}
		local.Settings.Check = check
		require.NoError(t, local.Run(func(world *core.Comm) error {
			c := (*mpi.Comm)(world)
			dup, peer := ok(c.Dup()), 1-c.Rank()
			must.NoError(mpi.Give(dup, inArena(dup, pattern(large, c.Rank())), peer, 0))
			comms[c.Rank()], held[c.Rank()] = c, expectTaken(dup, pattern(large, peer), peer, 0)
			must.NoError(dup.Free())
			refused(dup, held[c.Rank()])
			return nil
		}))
		finish()
	}
}

func TestAGiftThatDoesNotFitIsFreed(t *testing.T) {
	for name, test := range map[string]struct {
		receive func(c *mpi.Comm) error
		want    error
	}{
		"Take":      {func(c *mpi.Comm) error { return errOf2(mpi.Take[int32](c, 0, 0)) }, mpi.ErrTypeMismatch},
		"Recv":      {func(c *mpi.Comm) error { return errOf(mpi.Recv(c, make([]int32, 2*large), 0, 0)) }, mpi.ErrTypeMismatch},
		"truncated": {func(c *mpi.Comm) error { return errOf(mpi.Recv(c, make([]float64, 10), 0, 0)) }, mpi.ErrTruncated},
		"fits":      {func(c *mpi.Comm) error { return errOf(mpi.Recv(c, make([]float64, large), 0, 0)) }, nil},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, 2, pair(func(c *mpi.Comm) {
				s := ok(mpi.Alloc[float64](c, large))
				first := &s[0]
				must.NoError(mpi.Give(c, s, 1, 0))
				await(c, 1)
				must.Same(first, &ok(mpi.Alloc[float64](c, large))[0])
			}, func(c *mpi.Comm) {
				s := ok(mpi.Alloc[float64](c, large))
				first := &s[0]
				must.NoError(mpi.Release(c, s))
				must.ErrorIs(test.receive(c), test.want)
				must.Same(first, &ok(mpi.Alloc[float64](c, large))[0])
				signal(c, 0)
			}))
		})
	}
}

func TestTakeEndsWithItsContext(t *testing.T) {
	run(t, 2, pair(func(c *mpi.Comm) {
		await(c, 1)
		must.NoError(mpi.Give(c, inArena(c, pattern(large, 1)), 1, 0))
	}, func(c *mpi.Comm) {
		ctx, cancel := context.WithCancel(context.Background())
		go cancel()
		s, _, err := mpi.Take[byte](c.WithContext(ctx), 0, 0)
		must.ErrorIs(err, context.Canceled)
		must.Nil(s)
		signal(c, 0)
		expectTaken(c, pattern(large, 1), 0, 0)
	}))
}

func TestGoroutinesOfARankGiveAndTakeAtOnce(t *testing.T) {
	main := func(c *mpi.Comm) error {
		return together(4, func(tag int) {
			for round := range 20 {
				size := sizes[(round+tag)%len(sizes)]
				must.NoError(mpi.Give(c, inArena(c, pattern(size, round)), (c.Rank()+1)%3, tag))
				got := expectTaken(c, pattern(size, round), (c.Rank()+2)%3, tag)
				clear(got)
				must.NoError(mpi.Release(c, got))
			}
		})
	}
	run(t, 3, main)
	checkedOrNot(t, 3, main)
}

// A slice goes there and back, so an operation is two of each call.
func BenchmarkGiveAndTake(b *testing.B) {
	for _, size := range []int{64 << 10, 1 << 30} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			pass := func(c *mpi.Comm, s []byte, tag int) ([]byte, int) {
				ok(0, mpi.Give(c, s, 1-c.Rank(), tag))
				s, status, err := mpi.Take[byte](c, 1-c.Rank(), mpi.AnyTag)
				return s, ok(status, err).Tag
			}
			mpitest.Run(b, 2, pair(func(c *mpi.Comm) {
				s := ok(mpi.Alloc[byte](c, size))
				for b.Loop() {
					s, _ = pass(c, s, 0)
				}
				ok(0, mpi.Give(c, s, 1, 1))
			}, func(c *mpi.Comm) {
				s, _, err := mpi.Take[byte](c, 0, 0)
				for tag := ok(0, err); tag == 0; {
					s, tag = pass(c, s, 0)
				}
			}))
		})
	}
}

func BenchmarkAllocAndRelease(b *testing.B) {
	for _, size := range []int{64, 1 << 20} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			mpitest.Run(b, 1, func(c *mpi.Comm) error {
				for b.Loop() {
					ok(0, mpi.Release(c, ok(mpi.Alloc[byte](c, size))))
				}
				return nil
			})
		})
	}
}
