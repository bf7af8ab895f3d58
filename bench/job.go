package main

import (
	"context"
	"errors"
	"fmt"
	"math"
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

// failed is the time of a job that did not finish, and so loses to any other.
var failed = math.Inf(1)

// A job is one launch of loops or heat.
type job struct {
	program string
	args    []string
	ranks   int
	tcp     bool
	figures int // how many times it prints; with none, the whole job is timed
}

// A result holds a job's times in nanoseconds, and the heat solver's digest.
type result struct {
	ns    []float64
	field string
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
	return j.ranks <= cores || j.figures == 0
}

// command returns how to start j: the peers at their best, nempi with its defaults, and all on loopback.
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
	args = append(args, "-n", strconv.Itoa(j.ranks), filepath.Join(l.dir, j.program))
	return append(args, j.args...), env
}

// inTurns runs j that many times with each MPI, one after another, so that a change in the machine
// falls on all alike. It returns the runs that finished, by MPI; nil for one that does not suit j.
// If nempi fails once, none of its runs count.
func (b *bench) inTurns(ctx context.Context, j job, times int) ([][]result, error) {
	runs := make([][]result, len(b.mpis))
	failuresBefore := b.failures
	for range times {
		for i, l := range b.mpis {
			if !l.suits(j, runtime.NumCPU()) {
				continue
			}
			if runs[i] == nil {
				runs[i] = []result{}
			}
			r, err := b.launch(ctx, l, j)
			if ctx.Err() != nil {
				return nil, context.Cause(ctx)
			}
			if err == nil {
				runs[i] = append(runs[i], r)
				continue
			}
			fmt.Fprintf(b.log, "bench: %s failed in %s %.30s: %v\n", l.name, j.program, strings.Join(j.args, " "), err)
			if l.family == nempi {
				b.failures++
			}
		}
	}
	if b.failures > failuresBefore {
		runs[len(runs)-1] = []result{}
	}
	return runs, nil
}

// best returns each MPI's least time for one figure: NaN if it did not take part, failed if it never finished.
func best(runs [][]result, figure int) []float64 {
	times := make([]float64, len(runs))
	for i, results := range runs {
		if times[i] = failed; results == nil {
			times[i] = math.NaN()
		}
		for _, r := range results {
			times[i] = min(times[i], r.ns[figure])
		}
	}
	return times
}

func (b *bench) launch(ctx context.Context, l *library, j job) (r result, err error) {
	args, env := l.command(j, runtime.NumCPU())
	start := time.Now()
	output, err := execute(ctx, b.timeout, env, l.launcher, args)
	if err != nil {
		return r, err
	}
	if j.figures == 0 {
		return result{ns: []float64{float64(time.Since(start))}}, nil
	}
	for line := range strings.SplitSeq(output, "\n") {
		switch key, value, _ := strings.Cut(line, " "); key {
		case "field":
			r.field = value
		case "ns":
			ns, err := strconv.ParseFloat(value, 64)
			if err != nil {
				return r, err
			}
			r.ns = append(r.ns, ns)
		}
	}
	if len(r.ns) != j.figures {
		return r, fmt.Errorf("printed %d times, not %d", len(r.ns), j.figures)
	}
	return r, nil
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
