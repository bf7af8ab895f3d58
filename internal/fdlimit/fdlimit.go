// Package fdlimit recognises and explains a shortage of file descriptors.
package fdlimit

import (
	"errors"
	"fmt"
	"syscall"
)

// Reached reports whether err says that the process or the system has no descriptor left.
func Reached(err error) bool { return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) }

// Explain adds the process's limit to an error that comes of reaching it, and says what
// needs the descriptors. It returns any other error, or nil, as it is.
func Explain(err error, need string) error {
	var limit syscall.Rlimit
	if !errors.Is(err, syscall.EMFILE) || syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return err
	}
	return fmt.Errorf("%w; the limit (ulimit -n) is %d: raise it, as %s", err, limit.Cur, need)
}
