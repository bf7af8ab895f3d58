package osu

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
)

const (
	// These are the OSU benchmarks' values, so that figures compare.
	defaultMax    = 4 << 20
	defaultWindow = 64
	largeSize     = 8 << 10

	// maxBuffer bounds each of a rank's two buffers, so that a slip of the
	// finger is refused before it takes all the host's memory.
	maxBuffer = 4 << 30
	// maxWindow does the same for the requests in flight.
	maxWindow = 1 << 20
)

// options are a command's flags.
type options struct {
	min, max      int
	warmup, timed int // negative for the benchmark's default
	window        int
	unit          int // sizes are multiples of it
	check, full   bool
	create        bool // a one-sided window is over a slice of the command's own
	alloc         bool // the buffers come from mpi.Alloc
	apart         bool // each message of a window has memory of its own, also while it is timed
	layout        vector
	terms         *termType // nil unless the benchmark sums
}

// A vector is the first block bytes of every stride. The zero value is no layout.
type vector struct{ stride, block int }

func (v vector) set() bool { return v.stride > 0 }

// parse reads the flags. For -h it writes to help, and returns [flag.ErrHelp].
func (b Benchmark) parse(args []string, ranks int, help io.Writer) (*options, error) {
	o := &options{min: 1, max: defaultMax, warmup: -1, timed: -1, window: 1, unit: 1, apart: raceBuild || b.access == gets}
	flags := flag.NewFlagSet(b.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	count := func(name, usage string, dst *int, least, most int) {
		flags.Func(name, usage, func(s string) (err error) {
			*dst, err = number(s, least, most)
			return err
		})
	}
	defaults := func(small, large int) string {
		if !b.sized() || b.access == adds || small == large {
			return fmt.Sprintf(" (default %d)", small)
		}
		return fmt.Sprintf(" (default %d; %d above %d bytes)", small, large, largeSize)
	}
	parts := 1
	if k := b.collective; k != nil {
		o.max = collectiveMax
		_, parts = k.parts(ranks)
		if k.sums {
			o.terms = &termTypes[0]
			flags.Func("T", "add elements of type `mpi_char`, mpi_int or mpi_float (default mpi_char)", o.setTerms)
		}
		flags.BoolVar(&o.full, "f", false, "also print the fastest and the slowest rank's time")
	}
	if b.access == adds {
		o.min, o.max = 1, 1
	} else if b.sized() {
		flags.Func("m", fmt.Sprintf("sizes in bytes, doubling: `MIN:MAX`, MIN: or MAX (default %d:%d)", o.min, o.max), o.setSizes)
	} else {
		o.min, o.max = 0, 0
	}
	if b.sized() {
		flags.BoolVar(&o.check, "c", false, "repeat the rounds untimed, and check every byte")
		flags.BoolVar(&o.alloc, "A", false, "take the buffers from mpi.Alloc, in shared memory")
	}
	if b.access != twoSided {
		flags.Func("w", "make the window by `allocate` or create (default allocate)", o.setWindow)
	}
	count("i", "time `N` rounds at each size"+defaults(b.small.timed, b.large.timed), &o.timed, 1, math.MaxInt32)
	count("x", "warm up with `N` rounds"+defaults(b.small.warmup, b.large.warmup), &o.warmup, 0, math.MaxInt32)
	if b.windowed {
		o.window = defaultWindow
		count("W", fmt.Sprintf("keep `N` messages in flight (default %d)", defaultWindow), &o.window, 1, maxWindow)
	}
	if b.strided {
		flags.Func("D", "send a layout: `vect:STRIDE:BLOCK` in bytes, or cont", o.setLayout)
	}

	args, err := respell(flags, args)
	if err == nil {
		err = flags.Parse(args)
	}
	switch {
	case errors.Is(err, flag.ErrHelp):
		fmt.Fprintf(help, "usage: mpirun -n 2 %s [flags]\n", b.name)
		flags.SetOutput(help)
		flags.PrintDefaults()
		printLongOptions(flags)
		return nil, err
	case err != nil:
		return nil, fmt.Errorf("%w; -h lists the flags", err)
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q; -h lists the flags", flags.Arg(0))
	case parts*o.max > maxBuffer:
		return nil, fmt.Errorf("%d parts of %d bytes are over the limit of %d in all; lower -m", parts, o.max, maxBuffer)
	case len(o.sizes()) == 0 && o.unit > 1:
		return nil, fmt.Errorf("no size from %d to %d is a multiple of an element's %d bytes; change -m", o.min, o.max, o.unit)
	case len(o.sizes()) == 0:
		return nil, fmt.Errorf("no size from %d to %d holds a stride of %d bytes; raise -m", o.min, o.max, o.layout.stride)
	case (o.check || o.apart) && o.window*o.max > maxBuffer:
		return nil, fmt.Errorf("%d messages of %d bytes, each in memory of its own, are over the limit of %d in all; lower -W or -m", o.window, o.max, maxBuffer)
	}
	return o, nil
}

func number(s string, least, most int) (int, error) {
	n, err := strconv.Atoi(s)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%q is not a whole number from %d to %d", s, least, most)
	}
	return n, nil
}

func (o *options) setSizes(s string) (err error) {
	low, high, both := strings.Cut(s, ":")
	if !both {
		low, high = "", low
	}
	if low == "" && high == "" {
		return errors.New("want MIN:MAX, MIN: or MAX")
	}
	if low != "" {
		if o.min, err = number(low, 0, maxBuffer); err != nil {
			return err
		}
	}
	if high != "" {
		if o.max, err = number(high, 0, maxBuffer); err != nil {
			return err
		}
	}
	if o.min > o.max {
		return fmt.Errorf("MIN %d is above MAX %d", o.min, o.max)
	}
	return nil
}

func (o *options) setWindow(s string) error {
	if o.create = s == "create"; !o.create && s != "allocate" {
		return errors.New("want allocate or create")
	}
	return nil
}

func (o *options) setLayout(s string) (err error) {
	if s == "cont" {
		o.layout = vector{1, 1}
		return nil
	}
	parts := strings.Split(s, ":")
	if len(parts) != 3 || parts[0] != "vect" {
		return errors.New("want vect:STRIDE:BLOCK or cont")
	}
	if o.layout.stride, err = number(parts[1], 1, maxBuffer); err != nil {
		return fmt.Errorf("stride: %w", err)
	}
	if o.layout.block, err = number(parts[2], 1, o.layout.stride); err != nil {
		return fmt.Errorf("block: %w", err)
	}
	return nil
}

// sizes leaves out those too short for one stride, which would send nothing,
// and those that end inside an element.
func (o *options) sizes() []int {
	var sizes []int
	for size := o.min; size <= o.max; size = max(2*size, 1) {
		if size >= o.layout.stride && size%o.unit == 0 {
			sizes = append(sizes, size)
		}
	}
	return sizes
}

func (o *options) loops(b Benchmark, size int) loops {
	n := b.small
	if size > largeSize {
		n = b.large
	}
	if o.warmup >= 0 {
		n.warmup = o.warmup
	}
	if o.timed >= 0 {
		n.timed = o.timed
	}
	return n
}
