package pmi

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// Launched reports whether a launcher waits for this process to Connect.
func Launched() bool { return os.Getenv("PMI_FD") != "" }

// Connect joins the job of the launcher that started this process. It returns
// nil and no error when there is none, and an error under a launcher that does
// not serve PMI-1, where every copy would take itself for rank 0 of 1.
//
// It takes the socket and the PMI_ variables away from this process's children,
// which then run alone.
func Connect() (*Client, error) {
	if !Launched() {
		return nil, refuseForeign()
	}
	fd, err := envNumber("PMI_FD")
	if err != nil {
		return nil, err
	}
	var st syscall.Stat_t
	if err := syscall.Fstat(fd, &st); err != nil || st.Mode&syscall.S_IFMT != syscall.S_IFSOCK {
		return nil, fmt.Errorf("pmi: PMI_FD=%d is not a socket; a wrapper must leave that descriptor open, or unset PMI_FD, PMI_RANK and PMI_SIZE to run alone", fd)
	}
	rank, err := envNumber("PMI_RANK")
	if err != nil {
		return nil, err
	}
	size, err := envNumber("PMI_SIZE")
	if err != nil {
		return nil, err
	}
	if rank >= size {
		return nil, fmt.Errorf("pmi: PMI_RANK=%d is not below PMI_SIZE=%d", rank, size)
	}
	syscall.CloseOnExec(fd)
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "PMI_") {
			if err := os.Unsetenv(name); err != nil {
				return nil, fmt.Errorf("pmi: %w", err)
			}
		}
	}
	if err := excuseChildren(); err != nil {
		return nil, fmt.Errorf("pmi: %w", err)
	}
	return open(fd, rank, size)
}

func envNumber(name string) (int, error) {
	n, err := strconv.ParseUint(os.Getenv(name), 10, 31)
	if err != nil {
		return 0, fmt.Errorf("pmi: the launcher set %s=%q, which is not a number from 0 up", name, os.Getenv(name))
	}
	return int(n), nil
}
