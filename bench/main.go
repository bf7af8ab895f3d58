// Command bench times nempi beside the MPIs that are installed, and prints Markdown.
//
//	go run -C bench . [flags] [FAMILY/RANKS/KIND/BYTES ...]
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
	parts                []string
	rows                 []row
	prefixes             []prefix
	search, overwrite    bool
	rounds, largest      int
	heatRanks, heatSteps int
	out, page            string
	batch, timeout       time.Duration
}

// A bench is one run of the command.
type bench struct {
	options
	mpis        []*library // the peers, then nempi
	report, log io.Writer
	dir         string    // holds the programs
	setting     string    // names the machine and the MPIs
	lines       []float64 // every timing of a bare cache line so far
	failures    int       // of nempi's jobs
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
	parts := flags.String("parts", "table", "the parts to run: any of table, sweep (which draws the plots) and heat")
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
	flags.IntVar(&o.rounds, "rounds", 3, "runs of each MPI")
	flags.DurationVar(&o.batch, "batch", 8*time.Millisecond, "the least time of a batch")
	flags.StringVar(&o.page, "page", "", "also write the table into this Markdown `file`, between its marks")
	flags.IntVar(&o.largest, "largest", 16<<20, "the sweep's largest message, in `bytes`")
	flags.IntVar(&o.heatRanks, "heat-ranks", min(max(runtime.NumCPU(), 2), 4), "ranks of the heat solver")
	flags.IntVar(&o.heatSteps, "heat-steps", 30000, "time steps of the heat solver")
	flags.StringVar(&o.out, "out", "", "the `folder` for the plots, relative to bench (default results/DATE-TIME)")
	flags.BoolVar(&o.overwrite, "overwrite", false, "replace plots that are already in the folder")
	flags.DurationVar(&o.timeout, "timeout", time.Minute, "the limit for each job")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	switch {
	case min(o.rounds, o.heatSteps) < 1 || min(o.batch, o.timeout) <= 0:
		return o, errors.New("-rounds, -batch, -heat-steps and -timeout must be positive")
	case o.largest < 2 || o.largest > maxBytes:
		return o, fmt.Errorf("-largest must be 2 to %d", maxBytes)
	case o.heatRanks < 1 || o.heatRanks > heatSize:
		return o, fmt.Errorf("-heat-ranks must be 1 to %d", heatSize)
	}
	o.parts = strings.Split(*parts, ",")
	for _, part := range o.parts {
		if !slices.Contains(allParts, part) {
			return o, fmt.Errorf("no part %q; there are %s", part, strings.Join(allParts, ", "))
		}
	}
	if (o.page != "" || flags.NArg() > 0) && !slices.Contains(o.parts, "table") {
		return o, errors.New("-page and the names of rows need the part table")
	}
	if o.out == "" {
		o.out = filepath.Join("results", time.Now().Format("20060102-150405"))
	}
	o.rows, err = pickRows(flags.Args(), *pattern)
	return o, err
}

func run(ctx context.Context, args []string, report, log io.Writer) (err error) {
	b := &bench{report: report, log: log}
	if b.options, err = parse(args, log); err != nil {
		return err
	}
	if err := b.checkOutputs(); err != nil {
		return err
	}
	if b.dir, err = os.MkdirTemp("", "nempi-bench"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	if err := b.build(ctx); err != nil {
		return err
	}

	b.setting = fmt.Sprintf("%s, %d cores, %s/%s; rounds: %d.\n\n", processor(ctx), runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, b.rounds)
	for _, l := range b.mpis {
		if !strings.HasPrefix(l.version, l.name) {
			b.setting += "- " + l.name + ": " + l.version + "\n"
		} else {
			b.setting += "- " + l.version + "\n"
		}
	}
	fmt.Fprint(report, b.setting)
	if len(b.mpis) == 1 {
		fmt.Fprintln(report, "\nNo other MPI was found, so nempi runs alone. Install MPICH or Open MPI, or pass -mpi NAME=PREFIX.")
	}
	if !slices.Equal(b.parts, []string{"heat"}) {
		if err := b.watchLine(ctx); err != nil {
			return err
		}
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

// checkOutputs refuses before anything is measured.
func (b *bench) checkOutputs() error {
	if b.page != "" {
		if _, _, err := splitPage(b.page); err != nil {
			return err
		}
	}
	if slices.Contains(b.parts, "sweep") {
		return b.prepareFolder()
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
