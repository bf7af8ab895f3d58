// Package osu is the harness of the osu_ commands. It reads their flags, takes
// a [Benchmark] through each message size, and prints the table on rank 0.
package osu

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/nempi/nempi/mpi"
)

// Exit statuses of rank 0.
const (
	statusInvalid = 1 // -c found a wrong byte
	statusUsage   = 2
)

// A Benchmark is what one command measures.
type Benchmark struct {
	name, title  string
	columns      []string
	small, large loops // the defaults, up to largeSize and above it
	windowed     bool  // takes -W
	pace         pace
	strided      bool        // takes -D
	collective   *collective // nil for point to point
	access       access      // takes -w, unless it is twoSided

	// ranks says why a job of n ranks does not suit, if it does not.
	ranks func(n int) error
	// round is the step that is repeated and timed.
	round func(*trial) error
	// figures turns the mean time of a round into one value for each column.
	figures func(l load, seconds float64) []float64
}

// Main runs the benchmark as a command.
func (b Benchmark) Main() {
	status := 0
	mpi.Run(func(world *mpi.Comm) (err error) {
		status, err = b.run(world, os.Args[1:], os.Stdout, os.Stderr)
		return err
	})
	os.Exit(status)
}

// run returns this rank's exit status. Every rank reaches the same verdict on
// the flags and on validation, so rank 0 alone reports it.
func (b Benchmark) run(c *mpi.Comm, args []string, stdout, stderr io.Writer) (int, error) {
	if c.Rank() != 0 {
		stdout = io.Discard
	}
	refuse := func(status int, cause error) (int, error) {
		if c.Rank() != 0 {
			return 0, nil
		}
		fmt.Fprintf(stderr, "%s: %v\n", b.name, cause)
		return status, nil
	}
	o, err := b.parse(args, c.Size(), stdout)
	if errors.Is(err, flag.ErrHelp) {
		return 0, nil
	} else if err == nil {
		err = b.ranks(c.Size())
	}
	if err != nil {
		return refuse(statusUsage, err)
	}

	memory, err := b.newBuffers(c, o)
	if err != nil {
		return 0, err
	}
	runSize := b.runPairs
	if b.collective != nil {
		runSize = b.runCollective
	} else if b.access != twoSided {
		runSize = b.runAccess
	}
	b.printHead(stdout, o, c.Size())
	for _, size := range o.sizes() {
		seconds, wrong, err := runSize(memory, size, o.loops(b, size))
		if err != nil {
			return 0, err
		}
		b.printRow(stdout, o, size, b.summary(o, size, seconds), wrong == 0)
		if wrong > 0 {
			return refuse(statusInvalid, fmt.Errorf("validation failed at size %d: wrong bytes in %d of the messages", size, wrong))
		}
	}
	return 0, nil
}

// A load is what all the leaders send in a round.
type load struct{ messages, megabytes float64 }

// summary returns the figures for the mean of the leaders' times and, with -f, for the least and the greatest.
func (b Benchmark) summary(o *options, size int, seconds []float64) []float64 {
	messages := float64(len(seconds) * o.window)
	l, mean := load{messages, messages * float64(size) / 1e6}, 0.0
	for _, s := range seconds {
		mean += s / float64(len(seconds))
	}
	if !o.full {
		return b.figures(l, mean)
	}
	return slices.Concat(b.figures(l, mean), b.figures(l, slices.Min(seconds)), b.figures(l, slices.Max(seconds)))
}

func microseconds(_ load, seconds float64) []float64 { return []float64{seconds * 1e6} }

// sized is false for a benchmark that moves no data.
func (b Benchmark) sized() bool { return b.collective == nil || !b.collective.bare }

func (b Benchmark) printHead(w io.Writer, o *options, ranks int) {
	fmt.Fprintf(w, "# nempi %s\n", b.title)
	if b.windowed {
		fmt.Fprintf(w, "# [ pairs: %d ] [ window size: %d ]\n", ranks/2, o.window)
	}
	if o.terms != nil {
		fmt.Fprintf(w, "# [ type: %s ]\n", o.terms.name)
	}
	if o.alloc {
		fmt.Fprintln(w, "# [ buffers: mpi.Alloc ]")
	}
	line, columns := "#", b.columns
	if b.sized() {
		line = fmt.Sprintf("%-10s", "# Size")
	}
	if o.full {
		columns = slices.Concat(columns, []string{"Min Latency(us)", "Max Latency(us)"})
	}
	for _, column := range columns {
		line += fmt.Sprintf("%20s", column)
	}
	if o.check {
		line += fmt.Sprintf("%20s", "Validation")
	}
	if o.layout.set() {
		line += fmt.Sprintf("%20s", "Transmit Size")
	}
	fmt.Fprintln(w, line)
}

func (b Benchmark) printRow(w io.Writer, o *options, size int, figures []float64, valid bool) {
	line := " "
	if b.sized() {
		line = fmt.Sprintf("%-10d", size)
	}
	decimals := 2
	if b.access != twoSided {
		decimals = 3 // an access in place takes nanoseconds
	}
	for _, figure := range figures {
		line += fmt.Sprintf("%20.*f", decimals, figure)
	}
	if o.check {
		verdict := "Fail"
		if valid {
			verdict = "Pass"
		}
		line += fmt.Sprintf("%20s", verdict)
	}
	if o.layout.set() {
		line += fmt.Sprintf("%20d", size/o.layout.stride*o.layout.block)
	}
	fmt.Fprintln(w, line)
}
