//go:build !race

package observe

import "github.com/nempi/nempi/ch3/p2p"

// A flight exists only under the race detector.
type flight struct{}

func (*Observer) beginFlight(*p2p.Op) *flight     { return nil }
func (*Observer) endFlight(*flight, *p2p.Op, int) {}
