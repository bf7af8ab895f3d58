package main

import (
	"sync/atomic"
	"time"
)

// lineTime is long enough for hundreds of trips, and short beside a batch.
const lineTime = 100 * time.Microsecond

// ball counts up from 0, odd from rank 0 and even from rank 1. Rank 0 ends with -1, and rank 1 answers with 0.
var ball *atomic.Int64

// timeLine returns to rank 0 the nanoseconds that a bare cache line takes between the two
// ranks, which tell whether their cores share a cache just now. Without a ball it returns 0.
func timeLine() float64 {
	if ball == nil {
		return 0
	}
	if rank == 1 {
		for v := ball.Load(); v >= 0; v = ball.Load() {
			if v&1 == 1 {
				ball.Store(v + 1)
			}
		}
		ball.Store(0)
		return 0
	}
	serve := func(v int64) int64 {
		ball.Store(v + 1)
		for ball.Load() != v+2 {
		}
		return v + 2
	}
	v, took := serve(0), time.Duration(0) // the first trip waits for rank 1 to arrive
	for began := time.Now(); took < lineTime; took = time.Since(began) {
		for range 16 {
			v = serve(v)
		}
	}
	serve(-2)
	return float64(took) / float64(v-2)
}
