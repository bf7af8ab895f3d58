package launch

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/internal/cloexec"
)

const (
	// descriptorsPerRank counts stdout, stderr, the PMI socket and the tether.
	descriptorsPerRank = 4
	// spareDescriptors covers the runtime's, and those of the rank being started.
	spareDescriptors = 24
	// firstTableSize is how many descriptors Linux has room for at first.
	firstTableSize = 64
)

// reserveDescriptors makes sure that the job will not run out of descriptors, with so many sockets for other nodes.
// The runtime has raised the soft limit to the hard one already, and gives
// children the old one back.
func reserveDescriptors(cfg *Config, sockets int) *Failure {
	n := cfg.Size()
	need := spareDescriptors + sockets + n*descriptorsPerRank
	if cfg.OutputDir != "" {
		need += n
	}
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err == nil && limit.Cur < uint64(need) {
		raised := syscall.Rlimit{Cur: uint64(need), Max: max(limit.Max, uint64(need))}
		if syscall.Setrlimit(syscall.RLIMIT_NOFILE, &raised) != nil {
			what := fmt.Sprint(n, " ranks")
			if sockets > 0 {
				what += " and the other nodes"
			}
			return failf(StatusFailed, "%s need %d open files, but the limit is %d; raise `ulimit -Hn`", what, need, limit.Max)
		}
	}
	if need > firstTableSize {
		// Each time a threaded process outgrows its table, Linux makes it wait for
		// milliseconds. So grow it once, while the first ranks start.
		go control(cfg.Stderr, func(fd int) {
			if high, err := unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, need-1); err == nil {
				closeAll(high)
			}
		})
	}
	return nil
}

// closeAll closes descriptors through which we have written nothing.
func closeAll(fds ...int) {
	for _, fd := range fds {
		_ = syscall.Close(fd)
	}
}

func pipe() ([2]int, error) {
	fds, err := cloexec.Pipe()
	return fds, os.NewSyscallError("pipe", err)
}

func socketPair() ([2]int, error) {
	fds, err := cloexec.SocketPair()
	return fds, os.NewSyscallError("socketpair", err)
}
