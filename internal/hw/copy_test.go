package hw

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

// checkCopy tries every alignment of dst, at lengths around each change of method.
func checkCopy(t *testing.T, move func(dst, src []byte)) {
	const longest, guard = 32 << 10, 4 * Line
	noise := make([]byte, longest+2*guard)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
	got, want := make([]byte, longest+4*guard), make([]byte, longest+4*guard)
	for _, around := range []int{2 * Line, 768, 1 << 10, 8 << 10, longest} {
		for n := around - 2*Line; n <= around+2*Line; n += 1 + around>>10 {
			for at := guard; at < guard+Line; at++ {
				src, end := noise[(at+n)%Line:][:n], at+n+guard
				clear(got[:end])
				clear(want[:end])
				move(got[at:], src)
				if copy(want[at:], src); !bytes.Equal(want[:end], got[:end]) {
					t.Fatalf("%d bytes to offset %d", n, at)
				}
			}
		}
	}
}

func TestCopy(t *testing.T) { checkCopy(t, Copy) }

func TestBypass(t *testing.T) { checkCopy(t, Bypass) }

func TestDrain(t *testing.T) { checkCopy(t, func(dst, src []byte) { Drain(dst, bytes.Clone(src)) }) }

func TestVacateWritesNothingOutside(t *testing.T) {
	for n := range 3 * Line {
		mem := bytes.Repeat([]byte{1}, 5*Line)
		Vacate(mem[Line:][:n])
		if bytes.Contains(mem[:Line], []byte{0}) || bytes.Contains(mem[Line+n:], []byte{0}) {
			t.Fatalf("%d bytes", n)
		}
	}
}
