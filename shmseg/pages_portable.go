//go:build !linux || portable

package shmseg

import (
	"errors"
	"os"
)

func commit(file *os.File, at, n int) error {
	_, err := file.WriteAt(make([]byte, n), int64(at))
	return err
}

// The pages are those of an ordinary file, which the system evicts by itself.
const canDiscard = false

func discard(*os.File, int, int) error { return errors.ErrUnsupported }
