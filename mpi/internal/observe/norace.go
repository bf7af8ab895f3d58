//go:build !race

package observe

import "github.com/nempi/nempi/ch3/p2p"

// A loan exists only under the race detector.
type loan struct{}

func (*Observer) lend(*p2p.Op) *loan        { return nil }
func (*Observer) repay(*loan, *p2p.Op, int) {}
