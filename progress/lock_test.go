package progress

import (
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestLockExcludes(t *testing.T) {
	const goroutines, turns = 8, 2000
	var l lock
	var all sync.WaitGroup
	count := 0
	for range goroutines {
		all.Go(func() {
			for turn := range turns {
				l.Lock()
				if turn%7 == 0 {
					l.giveWay()
				}
				seen := count
				if turn%50 == 0 {
					runtime.Gosched()
				}
				count = seen + 1
				l.Unlock()
			}
		})
	}
	all.Wait()
	require.Equal(t, goroutines*turns, count)
	require.Zero(t, l.contenders.Load())
}
