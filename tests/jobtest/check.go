package jobtest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"runtime"

	"github.com/stretchr/testify/require"
)

// Must holds assertions for use in a rank. A failed one panics, which ends the
// job and names the rank.
var Must = require.New(panicker{})

type panicker struct{}

func (panicker) Errorf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }
func (panicker) FailNow()                          { panic("an assertion failed") }

// MustFail asserts, as Must does, that err is of a kind and holds some text.
func MustFail(err, kind error, text string) {
	Must.ErrorIs(err, kind)
	Must.ErrorContains(err, text)
}

// Pattern returns n bytes that depend on the seed and on their offset, with no
// period that a misplaced piece could hide in.
func Pattern(n, seed int) []byte {
	b := make([]byte, n+8)
	for at := 0; at < n; at += 8 {
		x := (uint64(seed)<<36 + uint64(at) + 1) * 0x9E3779B97F4A7C15
		binary.LittleEndian.PutUint64(b[at:], x^x>>32)
	}
	return b[:n:n]
}

// MustMatch is Must.Equal for long slices: it names the first byte that differs.
func MustMatch(want, got []byte) {
	if bytes.Equal(want, got) {
		return
	}
	at := 0
	for at < min(len(want), len(got)) && want[at] == got[at] {
		at++
	}
	panic(fmt.Sprintf("want %d bytes, got %d, and they first differ at %d", len(want), len(got), at))
}

// LiveHeap returns how many bytes of the process's heap survive a collection.
func LiveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}
