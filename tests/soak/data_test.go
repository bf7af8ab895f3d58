package soak

import (
	"bytes"
	"fmt"
	"math/rand/v2"

	"github.com/nempi/nempi/mpi"
	"github.com/nempi/nempi/tests/jobtest"
)

const (
	// maxSize is past the longest piece of any way of sending.
	maxSize = 3 << 20

	// blank fills a buffer before a receive, and margin more bytes that it must leave alone.
	blank, margin = 0xA5, 16
)

var must = jobtest.Must

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// ok returns the result of a call that must succeed.
func ok[T any](v T, err error) T {
	check(err)
	return v
}

func pick[T any](rng *rand.Rand, from ...T) T { return from[rng.IntN(len(from))] }

func (l *lane) oneIn(n int) bool { return l.rng.IntN(n) == 0 }

// size returns a length up to limit. Every threshold in the library is at or
// near a power of two, so half of the lengths are too.
func (l *lane) size(limit int) int {
	n := 1 << l.rng.IntN(pick(l.rng, 8, 12, 16, 16, 19, 23))
	if l.Short {
		limit = min(limit, 300)
	}
	if l.oneIn(2) {
		n += pick(l.rng, -1, 0, 1, l.rng.IntN(129)-64)
	} else {
		n = l.rng.IntN(n + 1)
	}
	return max(n, 0) % (limit + 1)
}

// pattern returns the n bytes that id stands for in this step.
func (l *lane) pattern(n, id int) []byte { return jobtest.Pattern(n, l.key+id) }

// outgoing is pattern, for handing to the library.
func (l *lane) outgoing(n, id int) []byte {
	b := l.pattern(n, id)
	if l.Fault == wrongByte && n > 0 {
		b[l.key%n] ^= 1
	}
	return placed(l, b)
}

// placed returns s, or as often a copy in shared memory that lasts for the step. Each rank decides for itself.
func placed[T any](l *lane, s []T) []T {
	l.releasing.Lock()
	defer l.releasing.Unlock()
	if !l.Shared || l.own.IntN(2) == 0 {
		return s
	}
	block := allocated(l.world, s)
	l.releases = append(l.releases, func() { check(mpi.Release(l.world, block)) })
	return block
}

// allocated returns a copy of s from Alloc.
func allocated[T any](c *mpi.Comm, s []T) []T {
	block := ok(mpi.Alloc[T](c, len(s)))
	copy(block, s)
	return block
}

func (l *lane) expect(got []byte, n, id int) { match(l.pattern(n, id), got) }

func match(want, got []byte) { jobtest.MustMatch(want, got) }

func blanks(n int) []byte { return bytes.Repeat([]byte{blank}, n) }

// landing returns n blank bytes, with a margin in their spare capacity.
func (l *lane) landing(n int) []byte { return placed(l, blanks(n+margin))[:n] }

// landed checks that a landing starts with want, and is otherwise untouched.
func landed(want, buf []byte) {
	match(want, buf[:len(want)])
	rest := buf[len(want) : len(buf)+margin]
	if bytes.Count(rest, []byte{blank}) != len(rest) {
		panic(fmt.Sprintf("a write went past the %d bytes that were due", len(want)))
	}
}

// spread lays data out in blocks that start stride bytes apart, with blank gaps.
func spread(data []byte, block, stride int) []byte {
	buf := blanks(len(data) / block * stride)
	for i := range len(data) / block {
		copy(buf[i*stride:], data[i*block:][:block])
	}
	return buf
}
