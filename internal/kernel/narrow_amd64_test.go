//go:build !portable && !race

package kernel_test

import (
	"testing"

	"github.com/nempi/nempi/internal/kernel"
)

func TestNarrowKernelsMatchTheirTwins(t *testing.T) {
	if !kernel.UseNarrowVectors(t) {
		t.Skip("the other tests run them here")
	}
	TestKernelsMatchTheirTwins(t)
}
