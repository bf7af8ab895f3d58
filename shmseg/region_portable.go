//go:build !linux || portable

package shmseg

import "os"

func commit(file *os.File, at, n int) error {
	_, err := file.WriteAt(make([]byte, n), int64(at))
	return err
}
