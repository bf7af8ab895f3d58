package diag

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime/pprof"
	"sync"
)

// ProfilePath returns where a rank's CPU profile goes.
func ProfilePath(dir string, rank int) string {
	return filepath.Join(dir, fmt.Sprintf("rank-%d.pprof", rank))
}

// ErrProfiling says that the process has a CPU profile running already.
var ErrProfiling = errors.New("the program has started a CPU profile of its own")

// StartProfile starts the process's CPU profile, and makes an empty file for it. The
// first call of stop fills that. Later ones wait for it, and return nil.
func StartProfile(path string) (stop func() error, err error) {
	var profile bytes.Buffer // pprof would drop the error of a write to the file
	if pprof.StartCPUProfile(&profile) != nil {
		return nil, ErrProfiling
	}
	file, err := os.Create(path)
	if err != nil {
		pprof.StopCPUProfile()
		return nil, err
	}
	var once sync.Once
	return func() (err error) {
		once.Do(func() {
			pprof.StopCPUProfile()
			_, err = file.Write(profile.Bytes())
			err = errors.Join(err, file.Close())
		})
		return err
	}, nil
}
