//go:build unix

package datatype_test

import (
	"math/rand/v2"
	"os"
	"runtime/debug"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/nempi/nempi/datatype"
	"github.com/nempi/nempi/tests/typecases"
)

// FuzzTypeTree reads its input as a tree of constructors, and checks that Pack
// and Unpack touch the layout's bytes and no others.
func FuzzTypeTree(f *testing.F) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 100 {
		f.Add(noise(rng, 64))
	}
	f.Fuzz(func(t *testing.T, choices []byte) {
		pick := chooser(func(lo, hi int) int {
			if len(choices) == 0 {
				return lo
			}
			choice := int(choices[0])
			choices = choices[1:]
			return lo + choice%(hi-lo+1)
		})
		c := pick.usableCase(t, 3)
		checkCase(t, c, 0)
		checkFenced(t, c)
		checkGapsUnused(t, c)
	})
}

// checkFenced puts an unreadable page just before, and then just after, both
// the layout and the packed bytes.
func checkFenced(t *testing.T, c *typecases.Case) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	for _, atEnd := range []bool{false, true} {
		roundTrip(t, c, fenced(t, c.Reach(), atEnd), fenced(t, c.Count*c.Size, atEnd))
	}
}

func roundTrip(t *testing.T, c *typecases.Case, mem, packed []byte) {
	_, err := datatype.Pack(packed, mem, c.Count, c.Type)
	require.NoError(t, err)
	_, err = datatype.Unpack(mem, packed, c.Count, c.Type)
	require.NoError(t, err)
}

func fenced(t *testing.T, n int, atEnd bool) []byte {
	page := os.Getpagesize()
	inner := (n/page + 1) * page
	all, err := unix.Mmap(-1, 0, inner+2*page, unix.PROT_NONE, unix.MAP_ANON|unix.MAP_PRIVATE)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, unix.Munmap(all)) })
	usable := all[page : page+inner]
	require.NoError(t, unix.Mprotect(usable, unix.PROT_READ|unix.PROT_WRITE))
	if atEnd {
		return usable[inner-n:]
	}
	return usable[:n]
}

// checkGapsUnused lets another goroutine own the gaps. Under -race, that shows
// even a read of one, or a write of the value that it already has.
func checkGapsUnused(t *testing.T, c *typecases.Case) {
	want := slices.Repeat([]byte{1}, c.Reach())
	c.Scatter(want, make([]byte, c.Count*c.Size))
	mem := make([]byte, len(want))
	var owner sync.WaitGroup
	owner.Go(func() {
		for i, gap := range want {
			if gap == 1 {
				mem[i]++
			}
		}
	})
	roundTrip(t, c, mem, make([]byte, c.Count*c.Size))
	owner.Wait()
	require.Equal(t, want, mem)
}
