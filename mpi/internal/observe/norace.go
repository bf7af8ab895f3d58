//go:build !race

package observe

import "github.com/nempi/nempi/ch3"

// A loan exists only under the race detector.
type loan struct{}

func (*Observer) lend(*ch3.Op) *loan        { return nil }
func (*Observer) repay(*loan, *ch3.Op, int) {}
