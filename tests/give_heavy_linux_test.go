//go:build heavy

package tests

import "testing"

func TestAMillionGiftsHoldFlatMemory(t *testing.T) { manyGifts(t, 1_000_000) }
