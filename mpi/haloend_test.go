package mpi_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
)

func TestPlansAreNotBoundToTheirMakersContext(t *testing.T) {
	eachSize(t, func(t *testing.T, size int) {
		run(t, 2, func(world *mpi.Comm) error {
			ctx, cancel := context.WithCancel(context.Background())
			c, peer := world.WithContext(ctx), 1-world.Rank()
			src, byHalo, byMessage := pattern(size, c.Rank()), make([]byte, size), make([]byte, size)
			plans := []*mpi.Persistent{ok(c.Halo(edge(peer, 0, byHalo), edge(peer, 0, src))), ok(mpi.RecvInit(c, byMessage, peer, 0))}
			cancel()
			plans = append(plans, ok(mpi.SendInit(c, src, peer, 0)))
			must.NoError(mpi.WaitAll(plans[0].Start(), plans[1].Start(), plans[2].Start()))
			mustMatch(pattern(size, peer), byHalo)
			mustMatch(pattern(size, peer), byMessage)
			return nil
		})
	})
}

func TestANilContextMakesNoPlanAndNoSlice(t *testing.T) {
	run(t, 1, func(world *mpi.Comm) error {
		c := ok(world.Dup()).WithContext(nil) //nolint:staticcheck // that is the test
		mustAllFail(map[string]error{
			"SendInit": errOf(mpi.SendInit[byte](c, nil, 0, 0)), "RecvInit": errOf(mpi.RecvInit[byte](c, nil, 0, 0)),
			"Halo": errOf(c.Halo(nil, nil)), "Alloc": errOf(mpi.Alloc[byte](c, 1)),
		}, mpi.ErrArg, "nil context")
		return nil
	})
}

func TestMakingAHaloEndsWithItsContext(t *testing.T) {
	run(t, 3, func(world *mpi.Comm) error {
		c := ok(world.Dup())
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		switch world.Rank() {
		case 0:
			go cancel()
			must.ErrorIs(errOf(c.WithContext(ctx).Halo(nil, nil)), context.Canceled)
			signal(world, 2)
		case 2:
			await(world, 0)
			fallthrough
		default:
			must.ErrorIs(errOf(c.Halo(nil, nil)), mpi.ErrAborted)
		}
		return errOf(oneWay(world, make([]byte, 8)).Start().Wait())
	})
}

func TestAPlanThatNeedsARankInFinalizeIsClosed(t *testing.T) {
	for name, plan := range map[string]func(c *mpi.Comm, buf []byte) *mpi.Persistent{
		"Halo": oneWay,
		"persistent": func(c *mpi.Comm, buf []byte) *mpi.Persistent {
			if c.Rank() == 0 {
				return ok(mpi.SendInit(c, buf, 1, 0))
			}
			return ok(mpi.RecvInit(c, buf, 0, 0))
		},
	} {
		for stays, size := range map[int]int{0: 2 * large, 1: 8} { // the sender of more than can wait for its receiver, or the receiver
			t.Run(name, func(t *testing.T) {
				const rounds = 3
				runWith(t, 2, func(c *mpi.Comm) error {
					buf := make([]byte, size)
					p := plan(c, buf)
					for round := range rounds {
						if c.Rank() == 0 {
							copy(buf, pattern(size, round))
						} else if round == 0 && stays == 1 { // what has been sent can still be received
							must.ErrorIs(errOf(c.Probe(0, signalTag)), mpi.ErrClosed)
						}
						ok(p.Start().Wait())
						mustMatch(pattern(size, round), buf)
					}
					for i := 0; i < 2 && c.Rank() == stays; i++ {
						err := errOf(p.Start().Wait())
						must.ErrorIs(err, mpi.ErrClosed)
						must.ErrorContains(err, []string{"rank 1 ", "rank 0 "}[stays]+"of the job is in Finalize")
					}
					return nil
				}, func(t *testing.T, _ string, err error) { require.NoError(t, err) })
			})
		}
	}
}

// Rank 0 has edges from a rank that has left, and with one that stays and never starts.
func TestAHaloEndsThoughItsOtherEdgesCouldGoOn(t *testing.T) {
	for _, leaves := range []int{1, 2} { // of rank 0's host, in the mixed world, or not
		runWith(t, 3, func(c *mpi.Comm) error {
			stays, buf := 3-leaves, make([]byte, 2*large)
			switch c.Rank() {
			case 0:
				p := ok(c.Halo(append(edge(stays, 0, make([]byte, 8)), edge(leaves, 0, make([]byte, 8))...), edge(stays, 0, buf)))
				for range 2 {
					must.ErrorIs(errOf(p.Start().Wait()), mpi.ErrClosed)
				}
				signal(c, stays)
			case leaves:
				ok(c.Halo(nil, edge(0, 0, buf[:8])))
			case stays:
				p := ok(c.Halo(edge(0, 0, buf), edge(0, 0, make([]byte, 8))))
				await(c, 0)
				must.ErrorIs(errOf(p.Start().Wait()), mpi.ErrClosed, "two halves of starts must not make a whole one")
			}
			return nil
		}, func(t *testing.T, _ string, err error) { require.NoError(t, err) })
	}
}
