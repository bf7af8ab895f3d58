package lmt

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestALoanChooserFollowsTheTimeFromCallToCall(t *testing.T) {
	const calls, copied = 20_000, 100 * time.Microsecond
	var c LoanChooser
	var now time.Duration
	for _, inPlace := range []time.Duration{copied * 95 / 100, 3 * copied, copied / 2} {
		faster := 0
		for range calls {
			took := copied
			if c.InPlace(1<<20, now) {
				took = inPlace
			}
			if now += took; took == min(inPlace, copied) {
				faster++
			}
		}
		assert.Greater(t, faster, calls*3/4, "calls by the faster way, when in place takes %v", inPlace)
	}
}
