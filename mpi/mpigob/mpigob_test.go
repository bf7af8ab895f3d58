package mpigob_test

import (
	"encoding/gob"
	"math/big"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpigob"
	"github.com/nempi/nempi/mpi/mpitest"
)

func run(t *testing.T, ranks int, f func(c *mpi.Comm)) {
	t.Helper()
	mpitest.Run(t, ranks, func(c *mpi.Comm) error {
		f(c)
		return nil
	})
}

type node struct {
	Name        string
	Next, Other *node
	parent      *node
}

func list(n int) (head *node) {
	for range n {
		head = &node{Name: "n", Next: head}
	}
	return head
}

// ring contains itself, and encodes itself.
type ring struct{ Next *ring }

func (*ring) GobEncode() ([]byte, error) { return []byte{1}, nil }
func (r *ring) GobDecode([]byte) error   { r.Next = r; return nil }

type badEncoder struct{}

func (badEncoder) GobEncode() ([]byte, error) { panic("no encoding") }

type badDecoder struct{}

func (*badDecoder) GobDecode([]byte) error { panic("no decoding") }

func carries[T any](t *testing.T, c *mpi.Comm, v T) {
	t.Helper()
	if c.Rank() == 0 {
		require.NoError(t, mpigob.Send(c, v, 1, 7)) // ends the rank, and so the other's wait
		return
	}
	got, status, err := mpigob.Recv[T](c, 0, mpi.AnyTag)
	assert.NoError(t, err)
	assert.Equal(t, v, got)
	assert.Equal(t, mpi.Status{Source: 0, Tag: 7, Count: 1, Bytes: status.Bytes}, status)
}

func TestValues(t *testing.T) {
	run(t, 2, func(c *mpi.Comm) {
		carries(t, c, 0)
		carries(t, c, strings.Repeat("long", 1<<18))
		carries(t, c, map[string][]int{"a": {1, 2}})
		carries(t, c, []string(nil))
		carries(t, c, time.Unix(1e9, 0).UTC())
		carries[any](t, c, "in an interface")
		carries[any](t, c, nil)
		carries(t, c, big.NewInt(-7))
		carries(t, c, *big.NewInt(7))
		shared := list(100)
		carries(t, c, &node{Next: shared, Other: shared})
		r := &ring{}
		r.Next = r
		carries(t, c, r)
	})
}

func TestUnencodable(t *testing.T) {
	gob.Register([]any{})
	gob.Register(map[string]any{})
	loop, slice, table := list(1), []any{nil}, map[string]any{}
	loop.Next, loop.Other, slice[0], table["self"] = loop, loop, slice, table
	run(t, 1, func(c *mpi.Comm) {
		for i, refusal := range []struct {
			err  error
			want string
		}{
			{mpigob.Send(c, func() {}, 0, 3), "func()"},
			{mpigob.Send(c, make(chan int), 0, 3), "chan int"},
			{mpigob.Send(c, (*node)(nil), 0, 3), "nil"},
			{mpigob.Send(c, []*node{nil}, 0, 3), "nil"},
			{mpigob.Send[any](c, (*node)(nil), 0, 3), "nil"},
			{mpigob.Send[any](c, node{}, 0, 3), "not registered"},
			{mpigob.Send(c, struct{ hidden int }{1}, 0, 3), "no exported fields"},
			{mpigob.Send(c, badEncoder{}, 0, 3), "no encoding"},
			{mpigob.Send(c, loop, 0, 3), "contains itself"},
			{mpigob.Send(c, slice, 0, 3), "contains itself"},
			{mpigob.Send(c, table, 0, 3), "contains itself"},
			{mpigob.Send(c, list(100_001), 0, 3), "nests more than 200000 deep"},
		} {
			assert.ErrorIs(t, refusal.err, mpi.ErrArg, i)
			assert.ErrorContains(t, refusal.err, "Send to rank 0, tag 3", i)
			assert.ErrorContains(t, refusal.err, refusal.want, i)
		}
		assert.Zero(t, c.Stats().Sent)

		loop = list(1)
		loop.parent = loop
		assert.NoError(t, mpigob.Send(c, loop, mpi.ProcNull, 0), "gob ignores unexported fields")
	})
}

func mismatches[T any](t *testing.T, c *mpi.Comm, sendErr error) {
	t.Helper()
	assert.NoError(t, sendErr)
	got, status, err := mpigob.Recv[T](c, mpi.AnySource, mpi.AnyTag)
	assert.ErrorIs(t, err, mpi.ErrTypeMismatch)
	assert.ErrorContains(t, err, "Recv from rank 0, tag 5")
	assert.Zero(t, got)
	assert.Equal(t, 5, status.Tag)
}

func TestUndecodable(t *testing.T) {
	run(t, 1, func(c *mpi.Comm) {
		mismatches[int](t, c, mpigob.Send(c, "text", 0, 5))
		mismatches[[]int8](t, c, mpigob.Send(c, []int{1, 1000}, 0, 5))
		mismatches[func()](t, c, mpigob.Send(c, 1, 0, 5))
		mismatches[badDecoder](t, c, mpigob.Send(c, &ring{}, 0, 5))
		mismatches[[]float64](t, c, mpi.Send(c, []float64{1, 2}, 0, 5))
		mismatches[int](t, c, mpi.Send(c, []byte{}, 0, 5))

		assert.NoError(t, mpigob.Send(c, 1, 0, 5))
		message, _, err := mpi.RecvAppend[byte](c, nil, 0, 5)
		assert.NoError(t, err)
		mismatches[int](t, c, mpi.Send(c, append(message, 0), 0, 5))
	})
}

func TestSpecialRanks(t *testing.T) {
	run(t, 1, func(c *mpi.Comm) {
		got, status, err := mpigob.Recv[string](c, mpi.ProcNull, 0)
		assert.NoError(t, err)
		assert.Empty(t, got)
		assert.Equal(t, mpi.ProcNull, status.Source)
		_, _, err = mpigob.Recv[string](c, 1, 0)
		assert.ErrorIs(t, err, mpi.ErrArg)
		assert.ErrorIs(t, mpigob.Send(c, "", -1, 0), mpi.ErrArg)
		assert.ErrorIs(t, mpigob.Send(nil, "", 0, 0), mpi.ErrArg)
	})
}

func TestGoroutinesShareAnySource(t *testing.T) {
	const senders, goroutines, each = 3, 4, 20
	type letter struct {
		From, Serial int
		Text         string
	}
	text := func(serial int) string { return strings.Repeat("x", serial*serial*20) }
	var seen sync.Map
	run(t, senders+1, func(c *mpi.Comm) {
		var all sync.WaitGroup
		defer all.Wait()
		for g := range goroutines {
			all.Go(func() {
				for serial := g * each; c.Rank() > 0 && serial < (g+1)*each; serial++ {
					assert.NoError(t, mpigob.Send(c, letter{c.Rank(), serial, text(serial)}, 0, 0))
				}
				for i := 0; c.Rank() == 0 && i < senders*each; i++ {
					got, status, err := mpigob.Recv[letter](c, mpi.AnySource, 0)
					assert.NoError(t, err)
					assert.Equal(t, letter{status.Source, got.Serial, text(got.Serial)}, got)
					_, twice := seen.LoadOrStore([2]int{got.From, got.Serial}, true)
					assert.False(t, twice)
				}
			})
		}
	})
}
