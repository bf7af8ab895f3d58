//go:build !race

// Under the race detector sync.Pool drops items, so these counts would not hold.

package mpi_test

import (
	"context"
	"testing"

	"github.com/nempi/nempi/datatype"
	"github.com/nempi/nempi/mpi"
)

// allocations makes both ranks call their round, and fails if rounds allocate once warm.
func allocations(t *testing.T, prepare func(c *mpi.Comm, peer int) (round func())) {
	const warmRounds, rounds = 50, 100
	run(t, 2, func(c *mpi.Comm) error {
		round := prepare(c, 1-c.Rank())
		for range warmRounds {
			round()
		}
		if c.Rank() == 0 {
			must.Zero(testing.AllocsPerRun(rounds, round), "allocations in a round, by both ranks")
		} else {
			for range rounds + 1 {
				round()
			}
		}
		return c.Barrier()
	})
}

// inTurn is a round of ping-pong.
func inTurn(c *mpi.Comm, send, receive func() error) func() {
	if c.Rank() == 1 {
		send, receive = receive, send
	}
	return func() {
		ok(0, send())
		ok(0, receive())
	}
}

func TestMessagesDoNotAllocate(t *testing.T) {
	type form = func(c *mpi.Comm, dst, src []int32, peer int) func()
	for name, prepare := range map[string]form{
		"Send": func(c *mpi.Comm, dst, src []int32, peer int) func() {
			return inTurn(c, func() error { return mpi.Send(c, src, peer, 0) }, func() error { return errOf(mpi.Recv(c, dst, peer, 0)) })
		},
		"Ssend to wildcards": func(c *mpi.Comm, dst, src []int32, peer int) func() {
			return inTurn(c, func() error { return mpi.Ssend(c, src, peer, 0) },
				func() error { return errOf(mpi.Recv(c, dst, mpi.AnySource, mpi.AnyTag)) })
		},
		"Probe and RecvAppend": func(c *mpi.Comm, dst, src []int32, peer int) func() {
			return inTurn(c, func() error { return mpi.Send(c, src, peer, 0) }, func() error {
				ok(c.Probe(peer, 0))
				return errOf2(mpi.RecvAppend(c, dst[:0], peer, 0))
			})
		},
		"Mprobe": func(c *mpi.Comm, dst, src []int32, peer int) func() {
			return inTurn(c, func() error { return mpi.Send(c, src, peer, 0) }, func() error {
				m, _, err := c.Mprobe(peer, 0)
				return errOf(mpi.Mrecv(ok(m, err), dst))
			})
		},
		"WaitAll": func(c *mpi.Comm, dst, src []int32, peer int) func() {
			return func() { ok(0, mpi.WaitAll(mpi.Irecv(c, dst, peer, 0), mpi.Isend(c, src, peer, 0))) }
		},
		"WaitAllStatus": func(c *mpi.Comm, dst, src []int32, peer int) func() {
			return func() {
				var statuses [2]mpi.Status
				ok(0, mpi.WaitAllStatus(statuses[:], mpi.Irecv(c, dst, peer, 0), mpi.Issend(c, src, peer, 0)))
			}
		},
		"persistent and WaitAny": func(c *mpi.Comm, dst, src []int32, peer int) func() {
			send, receive := ok(mpi.SendInit(c, src, peer, 0)), ok(mpi.RecvInit(c, dst, peer, 0))
			return func() {
				in, out := receive.Start(), send.Start()
				for range 2 {
					ok(0, errOf2(mpi.WaitAny(context.Background(), in, out)))
				}
			}
		},
		"with a context": func(c *mpi.Comm, dst, src []int32, peer int) func() {
			c = c.WithContext(t.Context())
			return func() { ok(0, mpi.WaitAll(mpi.Irecv(c, dst, peer, 0), mpi.Isend(c, src, peer, 0))) }
		},
		"allocated": func(c *mpi.Comm, dst, src []int32, peer int) func() {
			dst, src = ok(mpi.Alloc[int32](c, len(dst))), ok(mpi.Alloc[int32](c, len(src)))
			return inTurn(c, func() error { return mpi.SendView(c, mpi.Strided(src, len(src)/2, 1, 2), peer, 0) },
				func() error { return errOf(mpi.Recv(c, dst, peer, 0)) })
		},
		"Sendrecv in place": func(c *mpi.Comm, dst, _ []int32, peer int) func() {
			return func() { ok(mpi.Sendrecv(c, dst, peer, 0, dst, peer, 0)) }
		},
		"Strided": func(c *mpi.Comm, dst, src []int32, peer int) func() {
			return inTurn(c, func() error { return mpi.SendView(c, mpi.Strided(src, len(src)/2, 1, 2), peer, 0) },
				func() error { return errOf(mpi.RecvView(c, mpi.Strided(dst, len(dst)/4, 2, 4), peer, 0)) })
		},
		"Typed": func(c *mpi.Comm, dst, src []int32, peer int) func() {
			item, n := datatype.Must(datatype.Indexed([]int{1, 2}, []int{0, 2}, datatype.Int32)), len(src)/4
			return func() {
				ok(0, mpi.WaitAll(mpi.IrecvView(c, mpi.Typed(dst, n, item), peer, 0), mpi.IsendView(c, mpi.Typed(src, n, item), peer, 0)))
			}
		},
	} {
		for length, count := range map[string]int{"short": 8, "long": 20 << 10} {
			t.Run(name+"/"+length, func(t *testing.T) {
				allocations(t, func(c *mpi.Comm, peer int) func() {
					return prepare(c, make([]int32, count), make([]int32, count), peer)
				})
			})
		}
	}
}

func TestValuesDoNotAllocate(t *testing.T) {
	allocations(t, func(c *mpi.Comm, peer int) func() {
		return inTurn(c, func() error {
			ok(0, mpi.SendValue(c, 1.5, peer, 0))
			return mpi.SendValue(c, [3000]int64{}, peer, 0)
		}, func() error {
			value[float64](c, mpi.AnySource, 0)
			return errOf2(mpi.RecvValue[[3000]int64](c, peer, 0))
		})
	})
}

func TestGiftsDoNotAllocate(t *testing.T) {
	allocations(t, func(c *mpi.Comm, peer int) func() {
		return inTurn(c, func() error { return mpi.Give(c, ok(mpi.Alloc[int32](c, 100)), peer, 0) }, func() error {
			s, _, err := mpi.Take[int32](c, peer, 0)
			return mpi.Release(c, ok(s, err))
		})
	})
}

func TestHaloDoesNotAllocate(t *testing.T) {
	allocations(t, func(c *mpi.Comm, peer int) func() {
		edges := func() (all []mpi.Edge) {
			for _, rank := range []int{peer, c.Rank()} {
				all = append(all,
					mpi.Edge{Rank: rank, Tag: 2, View: mpi.Whole(make([]byte, 8))},
					mpi.Edge{Rank: rank, Tag: 0, View: mpi.Whole(make([]byte, 20<<10))},
					mpi.Edge{Rank: rank, Tag: 1, View: mpi.Strided(make([]int32, 100), 50, 1, 2)})
			}
			return all
		}
		plan := ok(c.Halo(edges(), edges()))
		return func() { ok(plan.Start().Wait()) }
	})
}
