// Package grid chooses the shape of a grid of ranks.
package grid

import (
	"slices"

	"github.com/nempi/nempi/internal/errs"
)

// ChooseDims returns dims with its zeros replaced, so that the product is size. The
// new lengths are as even as can be, and the greatest comes first.
func ChooseDims(dims []int, size int) ([]int, error) {
	rest, free := size, 0
	for i, d := range dims {
		switch {
		case d < 0:
			return nil, errs.New(errs.Arg, "dims[%d] is %d, and may not be negative", i, d)
		case d == 0:
			free++
		case rest%d != 0:
			return nil, errs.New(errs.Arg, "no grid with dims %v has %d ranks", dims, size)
		default:
			rest /= d
		}
	}
	factors, found := factorise(rest, free, divisors(rest))
	if !found {
		return nil, errs.New(errs.Arg, "a grid with dims %v has %d ranks, and the communicator %d", dims, size/rest, size)
	}
	chosen := slices.Clone(dims)
	for i, d := range chosen {
		if d == 0 {
			chosen[i], factors = factors[0], factors[1:]
		}
	}
	return chosen, nil
}

// divisors returns those of n above 1, in ascending order.
func divisors(n int) []int {
	all := []int{n}
	for d := 2; d*d <= n; d++ {
		if n%d == 0 {
			all = append(all, d, n/d)
		}
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// factorise returns count factors of n in descending order, each the least that it
// can be. Those above 1 are taken from candidates, which ascend.
func factorise(n, count int, candidates []int) ([]int, bool) {
	if n == 1 {
		return slices.Repeat([]int{1}, count), true
	}
	for i, first := range candidates {
		if count == 0 || n%first != 0 {
			continue
		}
		if rest, found := factorise(n/first, count-1, candidates[:i+1]); found {
			return append([]int{first}, rest...), true
		}
	}
	return nil, false
}
