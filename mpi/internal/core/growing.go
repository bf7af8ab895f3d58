package core

import (
	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/internal/memlimit"
)

// Growing is a slice that a receive extends in place.
type Growing[T any] []T

// Grow implements p2p.Grower.
func (g *Growing[T]) Grow(n int) ([]byte, error) {
	had, count := len(*g), layout.Count[T](n)
	grown, err := memlimit.Grow(*g, count)
	if err != nil {
		return nil, err
	}
	*g = grown[:had+count]
	return layout.Bytes((*g)[had:]), nil
}
