//go:build heavy

package tests

import "testing"

// The last of these plans are past the limit on mappings, and use messages.
func TestTensOfThousandsOfHalosAtOnce(t *testing.T) { manyHalos(t, 20_000) }
