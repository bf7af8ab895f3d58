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
	"time"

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
	small, large loops       // the defaults, up to largeSize and above it
	windowed     bool        // takes -W
	inStep       bool        // all the pairs start each round together
	strided      bool        // takes -D
	collective   *collective // nil for point to point
	access       access      // takes -w, unless it is twoSided

	// ranks says why a job of n ranks does not suit, if it does not.
	ranks func(n int) error
	// round is the step that is repeated and timed.
	round func(*trial) error
	// figures turns the mean time of a round into one value for each column.
	figures func(t *trial, seconds float64) []float64
}

// loops are the numbers of rounds at one size.
type loops struct{ warmup, timed int }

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

	runSize := b.runCollective
	if b.collective == nil {
		memory, err := newBuffers(c, o)
		if err != nil {
			return 0, err
		}
		runSize = b.pairRunner(memory)
		if b.access != twoSided {
			runSize = b.accessRunner(memory)
		}
	}
	b.printHead(stdout, o, c.Size())
	for _, size := range o.sizes() {
		figures, wrong, err := runSize(c, o, size)
		if err != nil {
			return 0, err
		}
		b.printRow(stdout, o, size, figures, wrong == 0)
		if wrong > 0 {
			return refuse(statusInvalid, fmt.Errorf("validation failed at size %d: wrong bytes in %d of the messages", size, wrong))
		}
	}
	return 0, nil
}

// pairRunner returns the point-to-point counterpart of runCollective.
func (b Benchmark) pairRunner(memory buffers) func(*mpi.Comm, *options, int) ([]float64, int, error) {
	return func(c *mpi.Comm, o *options, size int) (figures []float64, wrong int, err error) {
		t, n := memory.trial(c, size, false), o.loops(b, size)
		seconds, err := b.measure(t, n)
		if err == nil && o.check {
			wrong, err = b.validate(memory.trial(c, size, true), n.timed)
		}
		return b.figures(t, seconds), wrong, err
	}
}

func (b Benchmark) repeat(t *trial, rounds int) (err error) {
	for i := 0; i < rounds && err == nil; i++ {
		err = b.round(t)
	}
	return err
}

// sized is false for a benchmark that moves no data.
func (b Benchmark) sized() bool { return b.collective == nil || !b.collective.bare }

// measure returns the seconds that a round takes, as a mean over the senders.
func (b Benchmark) measure(t *trial, n loops) (float64, error) {
	if _, err := b.timeRounds(t, n.warmup); err != nil {
		return 0, err
	}
	spent, err := b.timeRounds(t, n.timed)
	if err != nil {
		return 0, err
	}
	share := spent.Seconds() / float64(n.timed) / float64(t.pairs)
	if !t.leads {
		share = 0
	}
	return mpi.AllreduceValue(t.comm, share, mpi.Sum)
}

// timeRounds returns the time that this rank spends in them. An untimed barrier
// comes before the first, or before each if the benchmark keeps in step.
func (b Benchmark) timeRounds(t *trial, rounds int) (spent time.Duration, err error) {
	batch := rounds
	if b.inStep {
		batch = 1
	}
	epoch := time.Now() // Since reads one clock, where Now reads two
	for ; rounds > 0; rounds -= batch {
		if err := t.comm.Barrier(); err != nil {
			return 0, err
		}
		start := time.Since(epoch)
		if err := b.repeat(t, batch); err != nil {
			return 0, err
		}
		spent += time.Since(epoch) - start
	}
	return spent, nil
}

func (b Benchmark) printHead(w io.Writer, o *options, ranks int) {
	fmt.Fprintf(w, "# nempi %s\n", b.title)
	if b.windowed {
		fmt.Fprintf(w, "# [ pairs: %d ] [ window size: %d ]\n", ranks/2, o.window)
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
