// Command bench times nempi beside the MPIs that are installed, and prints Markdown.
//
//	go run -C bench .
//
// It builds loops and heat for nempi and their twins in c for each peer, and runs them in turns.
// README.md is the manual.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

var allParts = []string{"table", "sweep", "heat"}

type options struct {
	parts                   []string
	rows                    []row
	prefixes                []prefix
	search, overwrite       bool
	rounds, passes, largest int
	heatRanks, heatSteps    int
	out                     string
	timeout                 time.Duration
}

// A bench is one run of the command.
type bench struct {
	options
	mpis        []*library // the peers, then nempi
	report, log io.Writer
	failures    int // of nempi's jobs
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func parse(args []string, log io.Writer) (o options, err error) {
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(log)
	parts := flags.String("parts", strings.Join(allParts, ","), "the parts to run; sweep draws the plots")
	pattern := flags.String("rows", "", "keep the table's rows whose family/ranks/kind/bytes match this `regexp`")
	flags.Func("mpi", "add the MPI installed under a prefix, as `NAME=PREFIX`; may repeat", func(s string) error {
		name, dir, _ := strings.Cut(s, "=")
		if name == "" || dir == "" {
			return errors.New("want NAME=PREFIX")
		}
		dir, err := filepath.Abs(dir)
		o.prefixes = append(o.prefixes, prefix{name, dir})
		return err
	})
	flags.BoolVar(&o.search, "search", true, "look for MPIs on PATH")
	flags.IntVar(&o.rounds, "rounds", 5, "runs of each MPI in table and heat; the best counts")
	flags.IntVar(&o.passes, "passes", 7, "passes of each MPI over the sweep's sizes; the best counts")
	flags.IntVar(&o.largest, "largest", maxSweep, "the sweep's largest message, in `bytes`")
	flags.IntVar(&o.heatRanks, "heat-ranks", min(max(runtime.NumCPU(), 2), 4), "ranks of the heat solver")
	flags.IntVar(&o.heatSteps, "heat-steps", 30000, "time steps of the heat solver")
	flags.StringVar(&o.out, "out", "", "the `folder` for the plots, relative to bench (default results/DATE-TIME)")
	flags.BoolVar(&o.overwrite, "overwrite", false, "replace plots that are already in the folder")
	flags.DurationVar(&o.timeout, "timeout", time.Minute, "the limit for each job")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; pick rows with -rows", flags.Arg(0))
	case min(o.rounds, o.passes, o.heatSteps) < 1 || o.timeout <= 0:
		return o, errors.New("-rounds, -passes, -heat-steps and -timeout must be positive")
	case o.largest < 2 || o.largest > maxSweep:
		return o, fmt.Errorf("-largest must be 2 to %d", maxSweep)
	case o.heatRanks < 1 || o.heatRanks > heatSize:
		return o, fmt.Errorf("-heat-ranks must be 1 to %d", heatSize)
	}
	o.parts = strings.Split(*parts, ",")
	for _, part := range o.parts {
		if !slices.Contains(allParts, part) {
			return o, fmt.Errorf("no part %q; there are %s", part, strings.Join(allParts, ", "))
		}
	}
	if o.out == "" {
		o.out = filepath.Join("results", time.Now().Format("20060102-150405"))
	}
	o.rows, err = pickRows(*pattern)
	return o, err
}

func run(ctx context.Context, args []string, report, log io.Writer) (err error) {
	b := &bench{report: report, log: log}
	if b.options, err = parse(args, log); err != nil {
		return err
	}
	if slices.Contains(b.parts, "sweep") {
		if err := b.prepareFolder(); err != nil {
			return err
		}
	}
	dir, err := os.MkdirTemp("", "nempi-bench")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if err := b.build(ctx, dir); err != nil {
		return err
	}

	fmt.Fprintf(report, "%s, %d cores, %s/%s\n\n", processor(ctx), runtime.NumCPU(), runtime.GOOS, runtime.GOARCH)
	for _, l := range b.mpis {
		fmt.Fprintf(report, "- %s: %s\n", l.name, l.version)
	}
	if len(b.mpis) == 1 {
		fmt.Fprintln(report, "\nNo other MPI was found, so nempi runs alone. Install MPICH or Open MPI, or pass -mpi NAME=PREFIX.")
	}
	parts := map[string]func(context.Context) error{"table": b.table, "sweep": b.sweep, "heat": b.heat}
	for _, part := range b.parts {
		if err := parts[part](ctx); err != nil {
			return err
		}
	}
	if b.failures > 0 {
		return fmt.Errorf("%d of nempi's jobs failed", b.failures)
	}
	return nil
}

func processor(ctx context.Context) string {
	info, _ := os.ReadFile("/proc/cpuinfo") // absent on macOS
	for line := range strings.Lines(string(info)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == "model name" {
			return strings.TrimSpace(value)
		}
	}
	if name, err := tool(ctx, "sysctl", "-n", "machdep.cpu.brand_string"); err == nil {
		return name
	}
	return "Unknown processor"
}
