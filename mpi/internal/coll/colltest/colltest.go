// Package colltest is the naive model that tests hold the collectives to. It
// computes each result on one goroutine, from inputs that every rank can know.
package colltest

import (
	"bytes"
	"fmt"
	"math/bits"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/nempi/nempi/internal/layout"
	"github.com/nempi/nempi/mpi/internal/core"
)

// Sizes are the numbers of ranks to test with.
var Sizes = []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 16}

// deadline is reached only by a hang.
const deadline = 2 * time.Minute

// Watchdog ends the process with every goroutine's stack, unless it is stopped in time.
func Watchdog(t *testing.T) *time.Timer {
	return time.AfterFunc(deadline, func() {
		debug.SetTraceback("all")
		panic(t.Name() + " hangs")
	})
}

// Run calls main on every rank of a job. None may fail, or leave a message unmatched.
func Run(t *testing.T, job core.Local, main func(c *core.Comm)) {
	t.Helper()
	defer Watchdog(t).Stop()
	job.Warnings = failer{t}
	require.NoError(t, job.Run(func(c *core.Comm) error {
		main(c)
		return nil
	}))
}

type failer struct{ t *testing.T }

func (f failer) Write(p []byte) (int, error) {
	f.t.Errorf("%s", p)
	return len(p), nil
}

// Mix neither commutes nor associates, so its result shows the exact order of
// a reduction, as floating-point rounding would. The race detector skips it and
// Compose, for speed; it still sees every copy of their operands.
//
//go:norace
func Mix(dst, src []uint64) {
	for i, v := range src {
		dst[i] = bits.RotateLeft64(dst[i], 17)*0x9e3779b97f4a7c15 + v
	}
}

// Compose associates and does not commute. It composes maps x → ax+b, whose odd
// a is in the high half of an element, and b in the low.
//
//go:norace
func Compose(dst, src []uint64) {
	for i, v := range src {
		a, b, c, d := uint32(dst[i]>>32), uint32(dst[i]), uint32(v>>32), uint32(v)
		dst[i] = uint64(a*c)<<32 | uint64(b*c+d)
	}
}

// A Model knows the input of every rank of a job. Only Input's result may be changed.
type Model struct {
	// Op and ScanOp are what Reduced and Scanned combine by.
	Op, ScanOp func(dst, src []uint64)

	pool    []uint64 // rank r's input starts at r*stagger
	reduced []uint64
	scanned [][]uint64
}

const stagger = 1009

// New returns the model of size ranks, whose inputs have at most longest elements.
func New(size, longest int) *Model { return NewOn(make([]int, size), longest) }

// NewOn is New for ranks on the given hosts.
func NewOn(hosts []int, longest int) *Model {
	size := len(hosts)
	m, random := &Model{Op: Mix, ScanOp: Compose, pool: make([]uint64, longest+size*stagger)}, rand.NewPCG(1, uint64(size))
	for i := range m.pool {
		m.pool[i] = random.Uint64() | 1<<32
	}
	var level [][]uint64
	for rank := range size {
		level = append(level, m.Input(rank, longest))
		m.scanned = append(m.scanned, m.Input(0, longest))
		if rank > 0 {
			copy(m.scanned[rank], m.scanned[rank-1])
			Compose(m.scanned[rank], level[rank])
		}
	}
	// Each host's ranks combine first, unless some host's are not in one run.
	if runs := slices.Compact(slices.Clone(hosts)); len(runs) == len(slices.Compact(slices.Sorted(slices.Values(hosts)))) {
		byHost := make([][]uint64, len(runs))
		for i, host := range runs {
			var operands [][]uint64
			for rank := range hosts {
				if hosts[rank] == host {
					operands = append(operands, level[rank])
				}
			}
			byHost[i] = mixed(operands)
		}
		level = byHost
	}
	m.reduced = mixed(level)
	return m
}

// By returns the model of the same inputs under an op that associates.
func (m *Model) By(op func(dst, src []uint64)) *Model {
	by := &Model{Op: op, ScanOp: op, pool: m.pool, reduced: m.Input(0, len(m.reduced))}
	for rank := range m.scanned {
		if rank > 0 {
			op(by.reduced, m.pool[rank*stagger:][:len(by.reduced)])
		}
		by.scanned = append(by.scanned, slices.Clone(by.reduced))
	}
	return by
}

// mixed combines adjacent pairs: first only enough to leave a power of two, then all.
func mixed(level [][]uint64) []uint64 {
	for pairs := len(level) - 1<<(bits.Len(uint(len(level)))-1); len(level) > 1; pairs = len(level) / 2 {
		for i := range pairs {
			Mix(level[i], level[i+1])
			level = slices.Delete(level, i+1, i+2)
		}
	}
	return level[0]
}

// Input returns a copy of the first n elements of a rank's input.
func (m *Model) Input(rank, n int) []uint64 { return slices.Clone(m.pool[rank*stagger:][:n]) }

// Reduced returns every rank's input, combined by Op.
func (m *Model) Reduced(n int) []uint64 { return m.reduced[:n] }

// Scanned returns the inputs of ranks 0 to last, combined by ScanOp.
func (m *Model) Scanned(last, n int) []uint64 { return m.scanned[last][:n] }

// Even returns a count of n for every rank.
func (m *Model) Even(n int) []int { return slices.Repeat([]int{n}, len(m.scanned)) }

// Gathered returns counts[r] elements of each rank's input.
func (m *Model) Gathered(counts []int) []uint64 {
	all := make([]uint64, 0, Sum(counts))
	for rank, n := range counts {
		all = append(all, m.pool[rank*stagger:][:n]...)
	}
	return all
}

// Transposed returns what a rank gets, when each cuts its input by its sendCounts.
func (m *Model) Transposed(to int, sendCounts func(from int) []int) []uint64 {
	var all []uint64
	for from := range m.scanned {
		counts := sendCounts(from)
		all = append(all, m.pool[from*stagger+Sum(counts[:to]):][:counts[to]]...)
	}
	return all
}

// Sum adds counts.
func Sum(counts []int) (sum int) {
	for _, n := range counts {
		sum += n
	}
	return sum
}

// Ranks returns 0 to size-1.
func Ranks(size int) []int {
	ranks := make([]int, size)
	for i := range ranks {
		ranks[i] = i
	}
	return ranks
}

// MustEqual panics, naming the case, unless got is want.
func MustEqual(want, got []uint64, format string, args ...any) {
	if bytes.Equal(layout.Bytes(want), layout.Bytes(got)) {
		return
	}
	at := 0
	for at < min(len(want), len(got)) && want[at] == got[at] {
		at++
	}
	panic(fmt.Sprintf("%s: want %d elements, got %d, and they first differ at %d", fmt.Sprintf(format, args...), len(want), len(got), at))
}
