//go:build !linux || portable

package pmi

import (
	"os"
	"time"
)

// awaitRead returns at once: only Linux tells a pipe's writer how much is unread.
func awaitRead(*os.File, time.Time) {}
