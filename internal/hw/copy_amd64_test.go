//go:build !race && !portable

package hw

import (
	"testing"
)

// Copy uses it only on some processors.
func TestStringCopy(t *testing.T) { checkCopy(t, stringCopy) }
