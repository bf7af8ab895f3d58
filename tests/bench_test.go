package tests

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/nempi/nempi/tests/jobtest"
)

// Each iteration of these is a round of testdata/pingpong, so run them with -benchtime 50x or so.

func BenchmarkLargeMessages(b *testing.B) {
	for _, data := range []string{"unchanged", "fresh"} {
		for _, size := range []int{32 * kib, 64 * kib, mib, 16 * mib} {
			b.Run(fmt.Sprintf("%s/%dKiB", data, size/kib), func(b *testing.B) {
				jobtest.Benchmark(b, 2, "./testdata/pingpong", strconv.Itoa(size), data, "make", "from", "into", "both", "Give")
			})
		}
	}
}

func BenchmarkContext(b *testing.B) {
	jobtest.Benchmark(b, 2, "./testdata/pingpong", "8", "unchanged", "make", "WithContext")
}
