//go:build !portable

package progress

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARankMovesOnlyWhereThatEvensOutTheCores(t *testing.T) {
	var allowed coreMask
	for _, core := range []int{0, 1, 2} {
		allowed.set.Set(core)
	}
	for name, c := range map[string]struct {
		load     [maxCores]uint16
		from, to int // to is -1 for no move
	}{
		"even":                 {[maxCores]uint16{4, 4, 4}, 0, -1},
		"one over":             {[maxCores]uint16{4, 3, 3}, 0, -1},
		"two over":             {[maxCores]uint16{5, 3, 4}, 0, 1},
		"to the emptiest":      {[maxCores]uint16{6, 3, 1}, 0, 2},
		"on the emptier core":  {[maxCores]uint16{5, 3, 4}, 1, -1},
		"not to a barred core": {[maxCores]uint16{4, 4, 4, 0}, 2, -1},
	} {
		to, found := emptierCore(&c.load, c.from, &allowed)
		if !found {
			to = -1
		}
		require.Equal(t, c.to, to, name)
	}
}

func TestMovingLeavesTheAffinityAsItWas(t *testing.T) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := allowedCores()
	core, known := currentCore()
	require.True(t, known)
	require.True(t, before.has(core))
	require.True(t, moveTo(core))
	require.Equal(t, before, allowedCores())
}
