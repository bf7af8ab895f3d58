//go:build heavy

package mpigob_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/mpi/mpigob"
)

func TestDeepestValueFitsTheStack(t *testing.T) {
	const limit = 200_000
	type tree map[int]tree
	var deep tree
	for range limit {
		deep = tree{0: deep}
	}
	run(t, 1, func(c *mpi.Comm) {
		require.ErrorIs(t, mpigob.Send(c, deep, 0, 0), mpi.ErrArg) // the nil at the bottom is a level
		sent := make(chan error, 1)
		go func() { sent <- mpigob.Send(c, deep[0], 0, 0) }()
		got, _, err := mpigob.Recv[tree](c, 0, 0)
		require.NoError(t, err)
		require.NoError(t, <-sent)
		depth := 0
		for ; len(got) > 0; got = got[0] {
			depth++
		}
		require.Equal(t, limit-1, depth)
	})
}
