//go:build !race

package ch3

const raceBuild = false

// A loan exists only under the race detector.
type loan struct{}

func (*Engine) lend(*Op) *loan        { return nil }
func (*Engine) repay(*loan, *Op, int) {}
