// Package seeded gives random tests the same cases in every run. A run that the
// kernel kills prints no seed, and can still be repeated.
//
// The flag -rapid.seed, or the variable RAPID_SEED, chooses other cases.
package seeded

import (
	"flag"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

const (
	seedFlag = "rapid.seed"

	// batchStride keeps the seeds of CheckUntil's batches apart.
	batchStride = 1 << 40
	maxBatches  = 30
)

// Seed returns the run's seed, and logs it.
func Seed(t *testing.T) uint64 {
	t.Helper()
	seed, err := strconv.ParseUint(flag.Lookup(seedFlag).Value.String(), 10, 64)
	require.NoError(t, err)
	seed = max(seed, 1) // for 0, rapid would draw one
	t.Log("seed", seed)
	return seed
}

// Check is rapid.Check from the run's seed. It sets a flag, so the test must not be parallel.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	checkFrom(t, Seed(t), property)
}

// CheckUntil is Check for a property that seldom reaches some state. It checks
// batches of new cases until reached is true, and reports whether it came to be.
func CheckUntil(t *testing.T, property func(*rapid.T), reached func() bool) bool {
	t.Helper()
	seed := Seed(t)
	for batch := range uint64(maxBatches) {
		checkFrom(t, seed+batch*batchStride, property)
		if reached() {
			return true
		}
	}
	return false
}

func checkFrom(t *testing.T, seed uint64, property func(*rapid.T)) {
	t.Helper()
	given := flag.Lookup(seedFlag).Value.String()
	require.NoError(t, flag.Set(seedFlag, strconv.FormatUint(seed, 10)))
	defer func() { require.NoError(t, flag.Set(seedFlag, given)) }()
	rapid.Check(t, property) //nolint:forbidigo // the one call, with its seed set
}
