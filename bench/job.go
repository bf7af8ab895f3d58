package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	toolTimeout = 5 * time.Minute // a first Go build on a slow machine
	grace       = 5 * time.Second // for a launcher to end its ranks before it is killed
)

// A point is what one loop is timed at.
type point struct {
	kind  string
	bytes int
	skew  int // how far the send buffer lies past a page boundary
}

// A job is one launch of loops or heat.
type job struct {
	program    string
	ranks      int
	tcp, alloc bool
	points     []point // of loops; with none, the whole job is timed
	hasty      bool    // the batches are short
	steps      int     // of heat
}

func (j job) timedWhole() bool { return j.program == "loops" && len(j.points) == 0 }

// timesLine is true for two ranks that have a core each.
func (j job) timesLine() bool { return len(j.points) > 0 && j.ranks == 2 && runtime.NumCPU() >= 2 }

// figures returns how many things j times.
func (j job) figures() int {
	if j.program == "heat" {
		return 2
	}
	return max(len(j.points), 1)
}

// arguments returns those of j's program.
func (j job) arguments(batch time.Duration, lineFile string) []string {
	if j.program == "heat" {
		return []string{strconv.Itoa(heatSize), strconv.Itoa(j.steps)}
	}
	if j.timedWhole() {
		return nil
	}
	memory := "heap"
	if j.alloc {
		memory = "alloc"
	}
	if j.hasty {
		batch /= sweepHaste
	}
	args := []string{strconv.FormatInt(batch.Nanoseconds(), 10), memory, lineFile}
	for _, p := range j.points {
		args = append(args, fmt.Sprintf("%s,%d,%d", p.kind, p.bytes, p.skew))
	}
	return args
}

// lineFile returns a zeroed page in which j's ranks can time a cache line, or "-".
func (b *bench) lineFile(j job) (string, error) {
	if !j.timesLine() {
		return "-", nil
	}
	name := filepath.Join(b.dir, "line")
	return name, os.WriteFile(name, make([]byte, os.Getpagesize()), 0o600)
}

// suits reports whether l gives a meaningful time for j. MPICH never yields, so with more
// ranks than cores it takes minutes; and only its ch3 device has a plain TCP path.
func (l *library) suits(j job, cores int) bool {
	switch {
	case l.family != mpich:
		return true
	case j.tcp:
		return strings.HasPrefix(l.device, "ch3")
	}
	return j.ranks <= cores || j.timedWhole()
}

// command returns how to start j, up to its arguments: the peers at their best, nempi with its defaults, and all on loopback.
func (l *library) command(j job, cores int) (args, env []string) {
	bind, loopback := "core", "lo"
	if j.ranks > cores {
		bind = "none"
	}
	if runtime.GOOS == "darwin" {
		bind, loopback = "none", "lo0" // macOS cannot bind
	}
	switch l.family {
	case nempi:
		if j.tcp {
			env = []string{"NEMPI_TRANSPORT=tcp", "NEMPI_IFACE=" + loopback}
		}
	case mpich:
		args, env = []string{"-iface", loopback, "-bind-to", bind}, []string{"UCX_TLS=self,sm"}
		if j.tcp {
			env = append(env, "MPIR_CVAR_NOLOCAL=1")
		}
	case openMPI:
		btl := "sm"
		if j.tcp {
			btl = "tcp"
		} else if l.release[0] < '5' {
			btl = "vader"
		}
		args = []string{"--oversubscribe", "--bind-to", bind}
		env = []string{
			"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "OMPI_MCA_pml=ob1", "OMPI_MCA_btl=self," + btl,
			"OMPI_MCA_btl_tcp_if_include=" + loopback, "OMPI_MCA_oob_tcp_if_include=" + loopback,
		}
	}
	return append(args, "-n", strconv.Itoa(j.ranks), filepath.Join(l.dir, j.program)), env
}

func tool(ctx context.Context, name string, args ...string) (string, error) {
	return execute(ctx, toolTimeout, nil, name, args)
}

// execute returns a command's standard output, or an error that ends with its standard error.
func execute(ctx context.Context, limit time.Duration, env []string, name string, args []string) (string, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("timed out after %v", limit))
	defer cancel()
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = append(os.Environ(), env...)
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = grace
	output, err := cmd.Output()
	if err == nil {
		return strings.TrimSpace(string(output)), nil
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	} else if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		err = fmt.Errorf("%w: %s", err, strings.TrimSpace(string(exit.Stderr)))
	}
	return "", fmt.Errorf("%s: %w", filepath.Base(name), err)
}
